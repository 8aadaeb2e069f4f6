import numpy as np
import pytest
from scans import kinds, target

from sapct.errors import InputError
from sapct.pipeline.patient import Patient


def true_fraction(phantom):
    return phantom.fat.array / (phantom.water.array + phantom.fat.array)


def tissue(phantom):
    return phantom.true_ct.array.clip(-200, 200) == phantom.true_ct.array


def swapped(phantom, share):
    share = (share[:, None, None] if share.ndim == 1 else share).astype("f4")
    water, fat = phantom.water.array, phantom.fat.array
    return {
        "water": phantom.mr.like(water + share * (fat - water)),
        "fat": phantom.mr.like(fat + share * (water - fat)),
    }


@pytest.mark.parametrize(("start", "stop"), [(0, 30), (40, 70), (85, 112), (0, 80), (0, 112)])
def test_a_swapped_station_is_put_right_and_reported(phantom, start, stop):
    slices = np.arange(112)
    found = target(phantom.mr, **swapped(phantom, (slices >= start) & (slices < stop)))
    assert np.allclose(found.scan.water.array, phantom.water.array, atol=0.01)
    assert np.allclose(found.scan.fat.array, phantom.fat.array, atol=0.01)
    assert kinds(found) == ["water-fat-swap"]
    assert phantom.mr.grid.index(found.findings[0].position)[0] == pytest.approx((start + stop - 1) / 2)


@pytest.mark.parametrize("box", [np.s_[:25, :, 32:], np.s_[30:55, :22, :]], ids=["one leg", "belly"])
def test_a_swap_within_the_slices_is_put_right(phantom, box):
    region = np.zeros(phantom.mr.grid.shape, bool)
    region[box] = True
    found = target(phantom.mr, **swapped(phantom, region))
    wrong = (np.abs(found.scan.fat_fraction - true_fraction(phantom)) > 0.3) & tissue(phantom)
    assert wrong.sum() < 0.06 * (region & tissue(phantom)).sum()
    assert set(kinds(found)) == {"water-fat-swap"}


def test_a_swap_that_the_scanner_faded_in_is_put_right_on_both_sides(phantom):
    share = np.interp(np.arange(112), (48, 53), (0, 1))
    water = target(phantom.mr, **swapped(phantom, share)).scan.water.array
    assert np.allclose(water[share % 1 == 0], phantom.water.array[share % 1 == 0], atol=0.01)


@pytest.mark.parametrize("scale", [1, 0.01])
@pytest.mark.parametrize("role", ["water", "fat"])
def test_in_phase_with_water_or_fat_gives_the_other_on_any_scale(phantom, role, scale):
    channel = getattr(phantom, role)
    fraction = target(phantom.mr, **{role: channel.like(channel.array * scale)}).scan.fat_fraction
    assert np.abs(fraction - true_fraction(phantom))[tissue(phantom)].mean() < 0.04


def test_opposed_phase_does_not_say_which_is_water(phantom):
    assert target(phantom.mr, out_phase=phantom.out_phase).scan.water is None
    with pytest.raises(InputError, match="in-phase MR is needed, or both"):
        Patient.read(water="w.nii", out_phase="o.nii")


@pytest.mark.parametrize("scale", [1, 30])
def test_the_opposed_ratio_is_low_where_water_and_fat_mix(phantom, scale):
    ratio = target(phantom.mr, out_phase=phantom.mr.like(phantom.out_phase.array * scale)).scan.opposed_ratio
    assert np.abs(ratio.array - np.abs(1 - 2 * true_fraction(phantom)))[tissue(phantom)].mean() < 0.04


def test_one_image_as_both_water_and_fat_is_refused(phantom):
    with pytest.raises(InputError, match="same as the water"):
        _ = target(phantom.mr, water=phantom.water, fat=phantom.water).scan
