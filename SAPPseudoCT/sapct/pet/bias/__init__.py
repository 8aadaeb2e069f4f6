"""The bias that a μ-map causes in a PET, measured or simulated."""
