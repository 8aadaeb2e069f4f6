"""Agreement in volume between a reference mask A and a candidate M."""

import numpy as np

from sapct.evaluation.measures import Measures, ratio
from sapct.image import Array


def overlap(reference: Array, candidate: Array) -> Measures:
    """Measure the volume overlap of a reference mask A and a candidate M.

    Args:
        reference: A, a boolean array.
        candidate: M, a boolean array of the same shape.

    Returns:
        `dice` = 2|A∩M|/(|A| + |M|), `jaccard` = |A∩M|/|A∪M|, the relative volume difference `rvd_percent` =
        100(|M| − |A|)/|A|, `sensitivity` = |A∩M|/|A| and `precision` = |A∩M|/|M|. Each is None if it divides by 0.

    Example:
        >>> scores = overlap(np.array([True, True, True, False]), np.array([True, False, False, False]))
        >>> scores["dice"], scores["precision"]
        (0.5, 1.0)
    """
    a, m, both = (int(np.count_nonzero(mask)) for mask in (reference, candidate, reference & candidate))
    return {
        "dice": ratio(2 * both, a + m),
        "jaccard": ratio(both, a + m - both),
        "rvd_percent": ratio(100 * (m - a), a),
        "sensitivity": ratio(both, a),
        "precision": ratio(both, m),
    }
