"""Corrections by hand, a given bone mask, and lung that is erased from the mask."""

import json

import numpy as np
import pytest
from scans import QUICK, ball, dice

import sapct
from sapct.cli import main
from sapct.errors import InputError
from sapct.files.corrections import read_corrections
from sapct.image import Grid, Image
from sapct.labels import SET_HU, Label
from sapct.manual import Tissues, corrected, corrected_box, labels_for

GRID = Grid((70, 40, 30), (1.0, 1.0, 2.0))
RADIUS = np.broadcast_to(np.hypot(*(np.indices((40, 70)) - np.reshape((20, 60), (2, 1, 1)))), GRID.shape)
SHAFT, CANAL = RADIUS < 9, RADIUS < 4


def tissues(signal):
    """The MR is on a grid of its own."""
    mr = Image((1000 * signal).astype(np.float32), GRID).resampled(GRID.with_spacing((1, 1, 3)), 1000)
    return Tissues(mr, Image(np.full((2, 2, 2), -90, np.int16), Grid((2, 2, 2), (50, 50, 50))), 140, -810)


def flat(hu):
    return Image(np.full(GRID.shape, hu, np.int16), GRID)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (Label.LUNG, (-810, -810, -810)),
        (Label.SOFT_TISSUE, (40, 40, 40)),
        (Label.FAT, (-100, -100, -100)),
        (Label.GAS, (-1000, -1000, -1000)),
        (Label.NO_BONE, (-700, 20, -90)),
        (Label.NO_LUNG, (40, 20, 600)),
        (SET_HU + 4500, (4500, 4500, 4500)),
        (SET_HU - 30, (-30, -30, -30)),
    ],
)
def test_what_each_label_makes_of_lung_muscle_and_bone(label, expected):
    for before, after in zip((-700, 20, 600), expected, strict=True):
        result = corrected(flat(before), (SHAFT * label).astype(np.int16), tissues(np.ones(GRID.shape))).array
        assert set(result[SHAFT]) == {after}
        assert set(result[~SHAFT]) == {before}


def test_added_bone_is_cortex_where_the_mr_is_dark_and_marrow_where_it_is_not():
    labels = (SHAFT * Label.BONE).astype(np.int16)
    shaft = corrected(flat(20), labels, tissues(np.where(CANAL, 2.6, np.where(SHAFT, 0.2, 1)))).array
    assert shaft[15, 20, [60, 66]].tolist() == [160, 1220]
    assert shaft[SHAFT].min() >= 140
    assert corrected(flat(20), labels, tissues(np.ones(GRID.shape))).array[15, 20, 60] == 300
    assert set(corrected(flat(500), labels, tissues(np.ones(GRID.shape))).array.ravel()) == {500}


def test_a_part_is_corrected_exactly_as_in_the_whole():
    random = np.random.default_rng(0)
    hu = Image(random.integers(-900, 900, GRID.shape).astype(np.int16), GRID)
    labels = random.choice([0, 1, 1, 1, 1, 1, 1, 6, 7], GRID.shape).astype(np.int16)
    known = tissues(random.uniform(0.5, 2, GRID.shape))
    whole = corrected(hu, labels, known).array
    assert np.array_equal(whole, corrected_box(hu, labels, known, tuple(slice(0, n) for n in GRID.shape)))
    assert np.array_equal(whole[3:9, 7:31, 58:69], corrected_box(hu, labels, known, np.s_[3:9, 7:31, 58:69]))


def test_a_bone_mask_leaves_enclosed_marrow_as_it_is():
    hu = np.where(SHAFT & ~CANAL, 900, 0)
    hu[:, :5, :5], mask = 300, SHAFT.copy()
    mask[:, 30:35, :5] = True
    labels = labels_for(mask, hu, 140)
    assert not labels[SHAFT].any()
    assert (labels[0, 0, 0], labels[0, 30, 0], np.count_nonzero(labels)) == (Label.NO_BONE, Label.BONE, 2 * 25 * 30)


@pytest.mark.parametrize("value", [8, 0.5, -1, 300, 32_500])
def test_another_label_map_is_refused(value, tmp_path):
    sapct.write_image(Image((SHAFT * value).astype(np.float32), GRID), tmp_path / "labels.nii")
    with pytest.raises(InputError, match=f"no label map of corrections: it holds {value:g}"):
        read_corrections(tmp_path / "labels.nii")


def run(phantom, out, library=None, method="dixon", **given):
    record = sapct.run(sapct.Patient(phantom.mr, **given), library, out, method=method, settings=QUICK)
    return record, sapct.read_image(next(out.rglob("pseudo_ct.nii.gz"))).array


def test_corrections_reach_every_image_and_the_report(phantom, tmp_path):
    grid, before = phantom.mr.grid, run(phantom, tmp_path / "plain")[1]
    lung = ball(grid, np.argwhere(phantom.lungs.array)[2000], 20) & (before < -200)
    metal = ball(grid, (30, 25, 32), 12)
    sapct.write_image(phantom.mr.like((Label.NO_LUNG * lung + 13_000 * metal).astype(np.int16)), tmp_path / "c.nii")
    sapct.write_image(phantom.mr, tmp_path / "mr.nii")
    options = [f"--mr={tmp_path / 'mr.nii'}", f"--corrections={tmp_path / 'c.nii'}", f"--out={tmp_path / 'out'}"]
    quick = ["--set=preprocess.n4_iterations=0", "--set=preprocess.diffusion_iterations=0"]
    assert main(["run", "--method=dixon", *options, *quick]) == 0
    images = {path.name[:-7]: sapct.read_image(path).array for path in (tmp_path / "out").glob("*.nii.gz")}
    assert np.array_equal(images["pseudo_ct"], np.where(metal, 3000, np.where(lung, 40, before)))
    assert images["mumap"][metal] == pytest.approx(5.1e-5 * 4000 + 0.0471)
    assert np.array_equal(images["bone"] > 0, metal)
    assert not images["lungs"][lung].any()
    ml = [round(mask.sum() * 7 * 7 * 8 / 1000, 2) for mask in (lung, metal)]
    rows = json.loads((tmp_path / "out/run.json").read_bytes())["corrections"]
    assert rows == [{"what": "Lung erased", "ml": ml[0]}, {"what": "Set to 3000 HU", "ml": ml[1]}]
    assert f'Set to 3000 HU</td><td class="number">{ml[1]:.2f} ml' in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_bone_mask_replaces_the_methods_bone_and_a_wrong_one_fails(phantom, library, tmp_path):
    bone = phantom.mr.like(phantom.true_ct.array >= 140)
    record, hu = run(phantom, tmp_path / "right", library, "gla", bone_mask=bone)
    assert not (hu >= 140)[~bone.array].any()
    assert dice(hu >= 140, bone.array) > 0.97
    assert [one["kind"] for one in record["findings"] if one["kind"].startswith("bone")] in (
        ["bone-mask"],
        ["bone-mask-doubtful"],
    )
    assert run(phantom, tmp_path / "organs", bone_mask=phantom.body)[0]["verdict"]["bone"] == "fail"
    assert run(phantom, tmp_path / "alone", bone_mask=bone)[0]["verdict"]["bone"] == "check"


@pytest.mark.parametrize("method", ["sap-plus", "sap", "dixon"])
def test_lung_that_is_erased_from_the_mask_becomes_tissue_and_gas_stays_gas(phantom, library, method, tmp_path):
    before = run(phantom, tmp_path / "plain", library, method)[1]
    lungs = sapct.read_mask(next((tmp_path / "plain").rglob("lungs.nii.gz")))
    erased = ball(lungs.grid, np.argwhere(lungs.array)[2000], 35) & lungs.array
    record, after = run(phantom, tmp_path / "out", library, method, lung_mask=lungs.like(lungs.array & ~erased))
    assert before[erased].mean() < -500
    assert 0 < after[erased].min() <= after[erased].mean() < 100
    assert "lung-erased" in [one["kind"] for one in record["findings"]]
    assert abs(after[phantom.gas.array].mean() - before[phantom.gas.array].mean()) < 60
