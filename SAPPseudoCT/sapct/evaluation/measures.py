"""The type in which evaluation metrics are returned."""

Measures = dict[str, float | None]
"""Values by name. None means undefined, as when a mask is empty."""


def ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None
