"""The method dixon, and runs that have no library."""

import json

import numpy as np
import pytest
from scans import target

import sapct
from sapct.cli import main
from sapct.synthesis.inputs import Inputs
from sapct.synthesis.methods import METHODS


def dixon(phantom, *channels):
    one = target(phantom.mr, **{name: getattr(phantom, name) for name in channels})
    return one.scan, METHODS["dixon"].estimate(Inputs(one.scan, [], one.settings)).values


def soft_tissue_error(phantom, hu):
    truth = phantom.true_ct.array
    return np.abs(hu - truth)[(truth > -110) & (truth < 60) & (hu > -200)].mean()


def test_dixon_mixes_fat_and_water_by_the_fat_fraction(phantom):
    scan, hu = dixon(phantom, "water", "fat")
    mu, water, fat = sapct.hu_to_mu(hu), phantom.water.array, phantom.fat.array
    tissue = scan.body.array & ~scan.lungs.array & (scan.mr.array > 600)
    np.testing.assert_allclose(mu[tissue], ((0.101 * water + 0.086 * fat) / (water + fat))[tissue], atol=3e-4)
    np.testing.assert_allclose(mu[scan.lungs.array], 0.024, atol=1e-6)
    assert not mu[~scan.body.array].any()


@pytest.mark.parametrize(("channels", "most_hu"), [(("water", "fat"), 20), (("out_phase",), 22), ((), 28)])
def test_dixon_is_near_the_true_soft_tissue_with_any_channels(phantom, channels, most_hu):
    assert soft_tissue_error(phantom, dixon(phantom, *channels)[1]) < most_hu


def test_the_opposed_phase_tells_bright_liver_from_fat(phantom):
    liver = np.abs(phantom.true_ct.array - 58) < 0.5
    by_brightness, opposed = (np.abs(dixon(phantom, *given)[1][liver] - 58).mean() for given in ((), ("out_phase",)))
    assert opposed < 0.6 * by_brightness


@pytest.mark.parametrize("method", ["dixon", "three-class", "three-class-corrected"])
def test_a_method_without_atlases_needs_no_library(small, tmp_path, method):
    assert main(["run", f"--mr={small.patient / 'mr.nii.gz'}", f"--method={method}", f"--out={tmp_path}"]) == 0
    record = json.loads((tmp_path / "run.json").read_bytes())
    assert (record["atlases"], record["verdict"]["bone"]) == ([], "pass")
    assert 0.09 < sapct.read_mumap(tmp_path / "mumap.nii.gz").array.max() < 0.102


def test_a_library_does_not_change_dixon(small, tmp_path):
    patient = sapct.Patient.read(small.patient / "mr.nii.gz")
    for name, library in {"with": small.library, "without": None}.items():
        sapct.run(patient, library, tmp_path / name, method="dixon")
    assert (tmp_path / "with/mumap.nii.gz").read_bytes() == (tmp_path / "without/mumap.nii.gz").read_bytes()


@pytest.mark.parametrize(
    ("options", "advice"),
    [([], "--method dixon"), (["--method=sap"], "--library"), (["--method=dixon", "--exclude=a"], "no library")],
)
def test_what_needs_a_library_is_refused_without_one(small, tmp_path, capsys, options, advice):
    assert main(["run", f"--mr={small.patient / 'mr.nii.gz'}", f"--out={tmp_path / 'out'}", *options]) == 2
    assert advice in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
