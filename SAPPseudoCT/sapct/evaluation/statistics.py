"""Summaries and paired tests over patients. An undefined value (None) is left out, and `n` counts the rest."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from sapct.evaluation.measures import Measures
from sapct.image import Array

Values = Sequence[float | None]


def describe(values: Values) -> Measures:
    """The mean with its 95 % confidence interval, the sample SD, and the p of Shapiro and Wilk's test of normality."""
    known = np.array([value for value in values if value is not None], float)
    return {
        "n": len(known),
        "mean": float(known.mean()) if len(known) else None,
        "sd": float(known.std(ddof=1)) if len(known) > 1 else None,
        "shapiro_p": _shapiro(known),
        **_interval(known),
    }


def paired_test(first: Values, second: Values) -> Measures:
    """A two-sided t-test of first − second. It assumes normal differences, which `shapiro_p` tests.

    Wilcoxon's signed-rank test does not; it leaves out patients without a difference.
    """
    differences = np.array([a - b for a, b in zip(first, second, strict=True) if a is not None and b is not None])
    test = stats.ttest_1samp(differences, 0) if _varies(differences) else None
    return {
        "n": len(differences),
        "difference": float(differences.mean()) if len(differences) else None,
        "t": None if test is None else float(test.statistic),
        "p": None if test is None else float(test.pvalue),
        "shapiro_p": _shapiro(differences),
        **_interval(differences),
        "wilcoxon_p": None if test is None else float(stats.wilcoxon(differences[differences != 0]).pvalue),
    }


def holm(p_values: Values) -> list[float | None]:
    """Holm's step-down adjustment of a family of p-values, in their own order."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = highest = min(max(highest, (len(ranked) - rank) * p), 1.0)
    return adjusted


def _interval(values: Array) -> Measures:
    if len(values) < 2:
        return {"ci_low": None, "ci_high": None}
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return {"ci_low": float(values.mean() - half), "ci_high": float(values.mean() + half)}


def _shapiro(values: Array) -> float | None:
    return float(stats.shapiro(values).pvalue) if len(values) > 2 and _varies(values) else None


def _varies(values: Array) -> bool:
    """Whether the values differ by more than rounding error, which would otherwise test as significant."""
    return len(values) > 1 and bool(np.ptp(values) > 1e-12 * max(np.abs(values).max(), 1))
