import math

import pytest

from sapct.evaluation.statistics import describe, holm, paired_test


def test_a_summary_has_the_sample_deviation_and_skips_undefined_values():
    summary = describe([2, 4, None, 4, 4, 5, 5, 7, 9])
    assert (summary["n"], summary["mean"]) == (8, 5)
    assert summary["sd"] == pytest.approx(math.sqrt(32 / 7))


def test_too_few_values_leave_a_summary_undefined():
    undefined = dict.fromkeys(["sd", "shapiro_p", "ci_low", "ci_high"])
    assert describe([None]) == {"n": 0, "mean": None} | undefined
    assert describe([3.0]) == {"n": 1, "mean": 3} | undefined
    assert describe([3.0] * 5)["shapiro_p"] is None


def test_shapiro_wilk_agrees_with_its_closed_form_for_three_values():
    w = (4 - 1) ** 2 / 2 / sum((value - 7 / 3) ** 2 for value in (1, 2, 4))
    exact = 6 / math.pi * (math.asin(math.sqrt(w)) - math.asin(math.sqrt(3 / 4)))
    assert describe([1, 2, 4])["shapiro_p"] == pytest.approx(exact, abs=1e-4)
    assert paired_test([11, 7, 4], [10, 5, 0])["shapiro_p"] == pytest.approx(exact, abs=1e-4)


def test_the_t_test_agrees_with_its_closed_form_for_three_pairs():
    # Differences 1, 2, 6: mean 3, variance 7. With two degrees of freedom, p = 1 − t / √(t² + 2).
    test, t = paired_test([11, 22, 5, 36, None], [10, 20, None, 30, 1]), 3 / math.sqrt(7 / 3)
    assert (test["n"], test["difference"]) == (3, 3)
    assert (test["t"], test["p"]) == pytest.approx((t, 1 - t / math.sqrt(t * t + 2)))


@pytest.mark.parametrize("pair", [([], []), ([1], [2]), ([1, 2], [1, 2]), ([0.3, 0.7, 1.1], [0.2, 0.6, 1.0])])
def test_differences_without_spread_have_no_p_value(pair):
    assert paired_test(*pair)["p"] is None


def test_holm_steps_down_never_falls_and_stops_at_one():
    assert holm([0.04, 0.01, None, 0.03, 0.005]) == pytest.approx([0.06, 0.03, None, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]
