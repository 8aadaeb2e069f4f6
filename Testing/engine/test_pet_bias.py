import csv
import json

import numpy as np
import pytest
import SimpleITK as sitk
from pet_support import saved
from scipy import stats

from sapct.attenuation import hu_to_mu
from sapct.cli import main
from sapct.errors import InputError
from sapct.files.images import read_image
from sapct.files.vois import read_vois
from sapct.image import Grid, Image
from sapct.pet.bias.commands import measure_pet_bias, simulate_pet_bias
from sapct.pet.bias.folder import pool_pet_bias

GRID = Grid((40, 36, 6), (4.0, 4.0, 5.0), (10.0, -20.0, 30.0))
BODY, FAT, LUNG, BONE = np.s_[:, 4:28, 4:36], np.s_[:, 4:8, 4:36], np.s_[:, 12:20, 8:14], np.s_[:, 12:20, 24:32]
COUCH = np.s_[:, 33, 2:38]


def painted(background, *parts):
    array = np.full(GRID.shape, background, np.float32)
    for where, value in parts:
        array[where] = value
    return Image(array, GRID)


CT = painted(-1000, (BODY, 40), (FAT, -100), (LUNG, -800), (BONE, 900), (COUCH, 200))
PET = painted(0, (BODY, 2), (np.s_[:, 12:16, 24:32], 6))


@pytest.fixture
def files(tmp_path):
    images = {"ct": CT, "pet": PET, "lungs": painted(0, (LUNG, 1))}
    return {name: saved(image, tmp_path / f"{name}.nii") for name, image in images.items()}


def segmentation(path, names):
    """The first segment is the bone's hot half; the second, in a layer of its own, the whole bone."""
    layers = [painted(0, (np.s_[:, 12:16, 24:32], 3)).array, painted(0, (BONE, 1)).array]
    image = sitk.GetImageFromArray(np.stack(layers, -1).astype(np.uint8))
    image.CopyInformation(CT.to_sitk())
    for n, (name, label) in enumerate(zip(names, (3, 1), strict=True)):
        for key, value in {"Name": name, "Layer": n, "LabelValue": label}.items():
            image.SetMetaData(f"Segment{n}_{key}", str(value))
    sitk.WriteImage(image, path)
    return path


def measured(files, out, hot=0.8, method="mine", **options):
    """Fat is 5 % high, lung 10 % low, and the bone's hot half is scaled by `hot` while its other half is 10 % high."""
    factors = painted(1, (FAT, 1.05), (LUNG, 0.9), (BONE, 1.1), (np.s_[:, 12:16, 24:32], hot))
    pet = saved(PET.like(PET.array * factors.array), files["ct"].with_name("candidate.nii"))
    return measure_pet_bias(files["ct"], files["pet"], {method: pet}, out, lungs=files["lungs"], **options)


def by_region(record, measure, method="mine"):
    return {row["region"]: row[measure] for row in record["rows"] if row["method"] == method}


def test_the_measures_are_those_worked_out_by_hand(files, tmp_path):
    record = measured(files, tmp_path / "out", vois=segmentation(tmp_path / "a.seg.nrrd", ("Läsion", "vertebra")))
    others = {"lung": -10, "fat": 5, "soft_tissue": 0, "Läsion": -20}
    for measure, bone, expected in [
        ("error_percent", -12.5, others),
        ("rmb_percent", -5, others),
        ("rmab_percent", 15, {name: abs(value) for name, value in others.items()}),
        ("rmb_sd_percent", 15, dict.fromkeys(others, 0)),
    ]:
        assert by_region(record, measure) == pytest.approx(expected | {"bone": bone, "vertebra": bone}, abs=1e-4)
    assert by_region(record, "volume_ml")["bone"] == pytest.approx(6 * 8 * 8 * 0.08)
    bias = read_image(tmp_path / "out" / "bias-mine.nii.gz").array
    assert (bias[2, 13, 25], bias[2, 0, 0]) == pytest.approx((-20, 0))
    assert "imulated" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_voi_smaller_than_a_pet_voxel_counts_and_one_outside_is_reported(files, tmp_path):
    labels = np.zeros((2, 2, 200), np.uint8)
    labels[0, 0, 199], labels[0, 0, 0] = 4, 9
    fine = Grid((200, 2, 2), (1, 1, 1), tuple(np.subtract(GRID.point((2, 13, 25)), (199, 0, 0))))
    record = measured(files, tmp_path / "out", vois=saved(Image(labels, fine), tmp_path / "labels.nii"))
    assert by_region(record, "error_percent")["label 4"] == pytest.approx(-20)
    assert ["label 9" in finding["message"] for finding in record["findings"]] == [True]


def test_names_stay_text_in_the_page_and_the_spreadsheet(files, tmp_path):
    measured(files, tmp_path / "out", vois=segmentation(tmp_path / "a.seg.nrrd", ("=1+1", r"<script>$\x$")))
    assert "<script>" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    with (tmp_path / "out" / "bias.csv").open(encoding="utf-8-sig") as stream:
        assert "'=1+1" in [row["region"] for row in csv.DictReader(stream)]


def test_pooling_gives_the_mean_sd_range_and_test_over_patients(files, tmp_path):
    folders, errors = [tmp_path / name for name in "abc"], [-20, -16, -30]
    for folder, error in zip(folders, errors, strict=True):
        measured(files, folder, 1 + error / 100, vois=segmentation(tmp_path / "a.seg.nrrd", ("lesion", "vertebra")))
    assert main(["pet-bias", "pool", *map(str, folders), "--out", str(tmp_path / "all")]) == 0
    page = (tmp_path / "all" / "report.html").read_text(encoding="utf-8")
    assert f"-22.0 ± 7.2 (n = 3, p {stats.ttest_1samp(errors, 0).pvalue:.3f})" in page
    assert "22.0 ± 7.2 [-30.0, -16.0]" in page
    with pytest.raises(InputError, match="only once"):
        pool_pet_bias([*folders, tmp_path / "all" / ".." / "a"], tmp_path / "twice")


def test_a_simulation_says_so_lends_the_couch_and_finds_missing_bone_too_low(files, tmp_path, capsys):
    no_couch = painted(-1000, (BODY, CT.array[BODY]))
    no_bone = saved(CT.like(hu_to_mu(np.minimum(no_couch.array, 40))), tmp_path / "mu.nii")
    command = ["pet-bias", "simulate", "--ct", files["ct"], "--activity", files["pet"], "--out", tmp_path / "out"]
    command += ["--pseudo-ct", f"perfect={saved(no_couch, tmp_path / 'p.nii')}", "--mumap", f"mine={no_bone}"]
    assert main(list(map(str, command))) == 0
    record = json.loads((tmp_path / "out" / "bias.json").read_text())
    assert by_region(record, "rmab_percent", "perfect")["bone"] == 0
    assert by_region(record, "rmb_percent")["bone"] < min(by_region(record, "rmb_percent")["soft_tissue"], -10)
    for text in (capsys.readouterr().out, (tmp_path / "out" / "report.html").read_text(encoding="utf-8")):
        assert all(words in text for words in ("Simulated", "Scatter", "time of flight"))
    measured(files, tmp_path / "real")
    with pytest.raises(InputError, match="cannot be pooled"):
        pool_pet_bias([tmp_path / "out", tmp_path / "real"], tmp_path / "mixed")


def test_slices_that_a_candidate_lacks_are_not_scored(files, tmp_path):
    half = Image(CT.array[:3], Grid((40, 36, 3), GRID.spacing, GRID.origin))
    candidates = {"mine": saved(half, tmp_path / "half.nii")}
    record = simulate_pet_bias(files["ct"], files["pet"], tmp_path / "out", pseudo_cts=candidates)
    assert by_region(record, "volume_ml")["bone"] == pytest.approx(3 * 8 * 8 * 0.08)
    assert by_region(record, "rmab_percent")["bone"] == 0


def test_other_results_are_replaced_only_when_asked_and_then_wholly(files, tmp_path):
    measured(files, tmp_path / "out")
    with pytest.raises(InputError, match="holds other results"):
        measured(files, tmp_path / "out", method="other")
    measured(files, tmp_path / "out", method="other", overwrite=True)
    assert [path.name for path in (tmp_path / "out").glob("*.gz")] == ["bias-other.nii.gz"]


def test_bad_input_is_refused_by_name_and_leaves_nothing(files, tmp_path, capsys):
    becquerels = saved(PET.like(PET.array * 3000), tmp_path / "bq.nii")
    far = saved(Image(PET.array, Grid(GRID.size, GRID.spacing, (900, 0, 0))), tmp_path / "far.nii")
    mu = saved(CT.like(hu_to_mu(CT.array)), tmp_path / "mu.nii")
    measure, simulate = ["measure", "--reference", files["pet"]], ["simulate", "--activity", files["pet"]]
    for cause, arguments in [
        ("bq.nii is 3e+03 times", [*measure, "--pet", f"a={becquerels}"]),
        ("far.nii does not overlap", [*measure, "--pet", f"a={far}"]),
        ("ct.nii looks like a CT", [*measure, "--pet", f"a={files['ct']}"]),
        ("cannot name a method", [*measure, "--pet", f"../a={files['pet']}"]),
        ("no candidate", simulate),
        ("ct.nii looks like a CT in Hounsfield units, not a μ-map", [*simulate, "--mumap", f"a={files['ct']}"]),
        ("mu.nii looks like a μ-map", [*simulate, "--pseudo-ct", f"a={mu}"]),
        ("'A' is taken", [*simulate, "--mumap", f"a={mu}", "--pseudo-ct", f"A={files['ct']}"]),
    ]:
        assert main(list(map(str, ["pet-bias", *arguments, "--ct", files["ct"], "--out", tmp_path / "out"]))) == 2
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="not a label map"):
        list(read_vois(mu))
