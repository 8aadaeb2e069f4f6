import numpy as np
import pytest

from sapct.attenuation import KNOWN_KVP, hu_to_mu, mu_to_hu
from sapct.errors import InputError


def test_padding_air_water_and_bone_have_their_published_values():
    mu = hu_to_mu(np.array([-3024, -1000, 0, 40, 1000], np.int16))
    assert mu.dtype == np.float32
    assert mu == pytest.approx([0, 0, 0.096, 0.09984, 0.1491], abs=1e-7)


@pytest.mark.parametrize("kvp", [*KNOWN_KVP, 70, 90, 135, 150])
def test_the_two_lines_meet_at_the_break(kvp):
    assert np.abs(np.diff(hu_to_mu(np.arange(0, 100, 0.1), kvp))).max() < 2e-4


@pytest.mark.parametrize("kvp", KNOWN_KVP)
def test_the_inverse_returns_the_hounsfield_units(kvp):
    hu = np.arange(-1000, 3000, 0.25)
    error = np.abs(mu_to_hu(hu_to_mu(hu, kvp), kvp) - hu)
    assert error.max() < 2
    assert error[(hu < 25) | (hu > 60)].max() < 0.01


def test_a_voltage_between_two_published_ones_is_interpolated():
    assert [hu_to_mu(np.array(1000), kvp) for kvp in (80, 85, 100)] == pytest.approx([0.1354, 0.1373, 0.1430])


def test_a_voltage_that_no_clinical_ct_has_is_refused():
    with pytest.raises(InputError, match=r"50 kVp.*from 70 to 150"):
        hu_to_mu(np.zeros(1), 50)


def test_a_large_16_bit_image_has_the_same_mu_as_its_values():
    hu = np.random.default_rng(0).integers(-(2**15), 2**15, 10**5).astype(np.int16)
    assert np.array_equal(hu_to_mu(hu, 100), hu_to_mu(hu.astype("f4"), 100))
