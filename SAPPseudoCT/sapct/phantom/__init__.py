"""A seeded whole-body phantom with known truth, for the demo, the tests and the benchmarks."""

from sapct.phantom.patient import PhantomPatient, make_patient, write_case

__all__ = ["PhantomPatient", "make_patient", "write_case"]
