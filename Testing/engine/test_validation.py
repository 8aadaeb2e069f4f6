"""`validate`, and what it and `compare` write for a paper."""

import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread
from pet_support import ball, saved
from scipy import ndimage

import sapct
from sapct.cli import main
from sapct.evaluation.bic_mac import scored_region
from sapct.evaluation.similarity import ms_ssim
from sapct.evaluation.statistics import describe, paired_test
from sapct.image import Grid, Image

CHEST = np.s_[56:76, :, :]


@pytest.fixture(scope="module")
def validated(small, cases, phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("validation")
    shutil.copytree(small.patient, folder / "cases/a")
    shutil.copy(cases / "phantom-4/pet.nii.gz", folder / "cases/a")
    for name in ("mr", "ct", "pet"):
        image = getattr(phantom, name)
        saved(image if name == "pet" else image.cropped(CHEST), folder / f"cases/b_%/{name}.nii.gz")
    grid = sapct.read_image(folder / "cases/b_%/mr.nii.gz").grid
    saved(Image((ball(grid, grid.centre, 15).array > 0.5).astype(np.uint8), grid), folder / "cases/b_%/lesions.nrrd")
    saved(phantom.true_ct, folder / "cases/b_%/truth.nii")
    saved(phantom.true_ct.like(sapct.hu_to_mu(phantom.true_ct.array)), folder / "cases/b_%/mu.nii")
    options = {"methods": ["msp", "dixon"], "rivals": {"true_ct": "truth.nii", "true-mu": "mu.nii"}}
    return folder, sapct.validate(folder / "cases", small.library, folder / "out", **options)


def test_a_rival_scores_the_same_as_a_ct_or_a_mumap_and_may_be_missing_for_some(validated):
    _, study = validated
    first, second = (case["methods"] for case in study["cases"])
    mae = {name: result["scores"]["body"]["mae_hu"] for name, result in second.items()}
    assert mae["true_ct"] == pytest.approx(mae["true-mu"], abs=0.5)
    assert mae["true_ct"] < min(mae["msp"], mae["dixon"])
    assert first["true_ct"]["scores"] == {}
    assert "true_ct has no result for a: there is no truth.nii" in [one["message"] for one in study["findings"]]


def test_a_lesion_has_its_own_suv_with_the_true_map_and_another_with_tissue_classes(validated):
    folder, _ = validated
    with (folder / "out/lesions.csv").open(encoding="utf-8-sig") as stream:
        errors = {row["method"]: float(row["error_percent"]) for row in csv.DictReader(stream)}
    assert abs(errors["true_ct"]) < 1 < abs(errors["dixon"])


def test_the_paper_has_each_figure_and_table_in_two_forms_with_a_caption_that_stands_alone(validated):
    paper = validated[0] / "out/paper"
    captions, methods = ((paper / name).read_text("utf-8") for name in ("captions.txt", "methods.txt"))
    for name in ("box-plots", "patients", "bland-altman-suv", "bland-altman-lung"):
        assert imread(paper / f"{name}.png").shape[1] == 10 * 300
        assert "msp" in "".join(ElementTree.parse(paper / f"{name}.svg").getroot().itertext())
        assert f"{name}\n" in captions
    assert "paper" not in captions and "whole body" not in captions.lower()
    table = (paper / "table-lesions.tex").read_text("utf-8")
    assert r"true\_ct, \%" in table and table.isascii()
    assert all(file.read_text("utf-8").isascii() for file in paper.glob("*.tex"))
    assert f"sapct {sapct.__version__}" in methods and "not among the library's 3 atlases" in methods
    assert "except preprocess.n4_iterations = 0" in methods
    assert "10.1109/NSSMIC.2014.7430932" in methods and "Hofmann" not in methods


def test_the_network_is_the_librarys_own_and_gives_what_a_run_gives(library, phantom, tmp_path):
    for name in ("mr", "ct"):
        saved(getattr(phantom, name).cropped(CHEST), tmp_path / f"new/{name}.nii.gz")
    (case,) = sapct.validate(tmp_path / "new", library, tmp_path / "out", methods=["sap-plus"])["cases"]
    assert not list((tmp_path / "out/stages").glob("learn-*"))
    sapct.run(sapct.Patient.read(tmp_path / "new/mr.nii.gz"), library, tmp_path / "run")
    ran = sapct.read_ct(next((tmp_path / "run").rglob("pseudo_ct.nii.gz")))
    scored = sapct.read_ct(tmp_path / "out" / case["methods"]["sap-plus"]["images"]["pseudo_ct"])
    assert np.abs(scored.array - ran.resampled(scored.grid).array).mean() < 2


@pytest.mark.parametrize("change", [lambda mr: mr, lambda mr: mr.like(1.5 * mr.array).cropped(np.s_[2:, :, :])])
def test_a_patient_of_the_library_is_refused_under_any_name_and_in_another_file(small, tmp_path, capsys, change):
    shutil.copytree(small.cases / "phantom-2", tmp_path / "cases/new")
    saved(change(sapct.read_mr(tmp_path / "cases/new/mr.nii.gz")), tmp_path / "cases/new/mr.nii.gz")
    assert (
        main(["validate", str(tmp_path / "cases"), "--library", str(small.library), "--out", str(tmp_path / "o")]) == 2
    )
    assert "new is the library's atlas phantom-2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rival", "message"),
    [("x=none.nii", "no case has none.nii"), ("sap=ct.nii.gz", "one of sapct's"), ("x=mr.nii.gz", "not a μ-map")],
)
def test_a_bad_rival_is_refused_before_any_work(small, tmp_path, capsys, rival, message):
    arguments = [small.patient, "--library", small.library, "--out", tmp_path / "out", "--rival", rival]
    assert main(["validate", *map(str, arguments)]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_two_cases_cannot_share_a_rivals_file(small, tmp_path):
    row = f"{small.patient / 'mr.nii.gz'},{small.patient / 'ct.nii.gz'}"
    (tmp_path / "list.csv").write_text(f"id,mr,ct\na,{row}\nb,{row}")
    with pytest.raises(sapct.InputError, match="a and b share"):
        sapct.validate(tmp_path / "list.csv", small.library, tmp_path / "out", rivals={"x": "ct.nii.gz"})


def test_one_command_goes_from_bic_macs_layout_to_its_measure(small, cases, tmp_path):
    for n, case in enumerate(sorted(cases.iterdir())[:3]):
        subject = tmp_path / f"train/sub-00{n}"
        for name, own in (("mr", "in_phase"), ("out_phase", "out_phase")):
            image = sapct.read_image(case / f"{name}.nii.gz").cropped(CHEST)
            saved(image, subject / f"features/mri_combined_{own}.nii.gz")
        ct = sapct.read_ct(case / "ct.nii.gz").cropped(CHEST)
        organs = np.zeros(ct.grid.shape, np.uint8)
        organs[:3] = 5
        for name, array in {"ct": ct.array, "body_seg": ct.array > -500, "organ_seg": organs}.items():
            saved(ct.like(array), subject / f"ct-label/{name}.nii.gz")
    arguments = [tmp_path / "train", "--hold-out", 1, "--library", tmp_path / "library", "--out", tmp_path / "out"]
    assert main(["validate", *map(str, arguments), "--settings", str(small.settings), "--methods", "msp"]) == 0
    study = json.loads((tmp_path / "out/study.json").read_bytes())
    (case,) = study["cases"]
    assert (case["id"], study["atlases"]) == ("sub-001", ["sub-000", "sub-002"])
    ct = sapct.read_ct(tmp_path / "train/sub-001/ct-label/ct.nii.gz")
    ours = sapct.read_ct(tmp_path / "out" / case["methods"]["msp"]["images"]["pseudo_ct"]).resampled(ct.grid, -1000)
    errors = np.abs(sapct.hu_to_mu(ours.array) - sapct.hu_to_mu(ct.array))[7:][ct.array[7:] > -500]
    assert case["methods"]["msp"]["scores"]["bic_mac"]["mu_mae_per_cm"] == pytest.approx(errors.mean(), rel=1e-4)


def test_bic_mac_leaves_out_four_centimetres_either_side_of_the_top_of_the_liver():
    grid, organs = Grid((2, 2, 40), (5, 5, 5)), np.zeros((40, 2, 2))
    organs[10:21], organs[30] = 5, 6
    region = scored_region(Image(np.ones(grid.shape), grid), Image(organs, grid))
    assert np.flatnonzero(~region.array[:, 0, 0]).tolist() == list(range(12, 28))


def test_intervals_and_wilcoxons_test_by_hand():
    summary = describe([1, 2, 3, None])
    assert (summary["ci_low"], summary["ci_high"]) == pytest.approx((2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), 1e-3)
    # Five differences of one sign: two of the 32 patterns of signs are as extreme.
    assert paired_test([2, 4, 7, 11, 16, 3], [1, 2, 3, 4, 5, 3])["wilcoxon_p"] == pytest.approx(2 / 32)


def test_multi_scale_ssim_is_synthrads():
    random = np.random.default_rng(0)
    ct = 6000 * ndimage.gaussian_filter(random.standard_normal((40, 101, 70)), 2)
    mask = ball(Grid.centred((70, 101, 40), 1, (0, 0, 0)), (3, 5, -4), 30).array > 0.5
    assert ms_ssim(ct, ct, mask) == pytest.approx(1)
    # The value that the challenge's own code gives.
    assert ms_ssim(ct, np.roll(ct, 2, 1) + 50, mask) == pytest.approx(0.924724, abs=1e-5)
