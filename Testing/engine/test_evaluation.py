import argparse
import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from sapct.cli import evaluate as command
from sapct.errors import InputError
from sapct.evaluation.distances import distances
from sapct.evaluation.overlap import overlap
from sapct.evaluation.scores import evaluate
from sapct.files.images import read_image, write_image
from sapct.image import Grid, Image
from sapct.settings import Settings

GRID = Grid((40, 36, 24), (1.0, 2.0, 3.5))


def box(*sides):
    mask = np.zeros(GRID.shape, bool)
    mask[sides] = True
    return mask


def image(array):
    return Image(array if array.dtype == bool else array.astype(np.float32), GRID)


def blobs(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=GRID.shape), 2)
    return field / field.std()


INTERIOR = box(slice(1, -1), slice(5, -5), slice(5, -5))
A, M = (blobs(0) > 0.8) & INTERIOR, (blobs(0) + blobs(1) > 1.5) & INTERIOR
BODY = box(slice(None), slice(4, 32), slice(4, 36))
BONE = box(slice(8, 12), slice(10, 14), slice(10, 20))
LUNG = box(slice(14, 22), slice(20, 28), slice(10, 30))
FAT = box(slice(None), slice(4, 6), slice(4, 36))
CT = image(np.select([BONE, LUNG, FAT, BODY], [800, -800, -100, 40], -1000))


def test_overlap_agrees_with_simpleitk():
    theirs = sitk.LabelOverlapMeasuresImageFilter()
    theirs.Execute(image(M).to_sitk(), image(A).to_sitk())
    assert overlap(A, M) == pytest.approx(
        {
            "dice": theirs.GetDiceCoefficient(),
            "jaccard": theirs.GetJaccardCoefficient(),
            "rvd_percent": 100 * (M.sum() / A.sum() - 1),
            "sensitivity": 1 - theirs.GetFalseNegativeError(),
            "precision": 1 - theirs.GetFalseDiscoveryRate(),
        }
    )


def test_distances_agree_with_itk_contours_and_distance_transforms_on_an_anisotropic_grid():
    def distance_to(mask):
        return ndimage.distance_transform_edt(~mask, GRID.voxel_mm)

    of_a, of_m = (sitk.GetArrayFromImage(sitk.BinaryContour(image(mask).to_sitk())) > 0 for mask in (A, M))
    hausdorff = sitk.HausdorffDistanceImageFilter()
    hausdorff.Execute(image(of_a).to_sitk(), image(of_m).to_sitk())
    forward, backward = distance_to(of_m)[of_a], distance_to(of_a)[of_m]
    assert distances(A, M, GRID.voxel_mm) == pytest.approx(
        {
            "masd_mm": (forward.mean() + backward.mean()) / 2,
            "hausdorff_mm": hausdorff.GetHausdorffDistance(),
            "hausdorff95_mm": max(np.percentile(forward, 95), np.percentile(backward, 95)),
            "hausdorff_directed_mm": forward.max(),
            "distance_error_mm": distance_to(M)[of_a].mean(),
        }
    )
    assert evaluate(image(1000 * A), image(M), image(BODY)).distance_error.array == pytest.approx(distance_to(M) * A)


def test_a_false_island_counts_in_the_symmetric_hausdorff_distance_only():
    measures = distances(box(2, 2, 2), box(2, 2, 2) | box(12, 2, 2), GRID.voxel_mm)
    assert (measures["hausdorff_mm"], measures["hausdorff_directed_mm"], measures["masd_mm"]) == (35, 0, 8.75)


@pytest.mark.parametrize("mask", [BODY & (blobs(2) > -1), box(slice(8, 15), slice(9, 20), slice(0, 12))])
def test_psnr_and_ssim_agree_with_scikit_image_under_synthrads_rules(mask):
    reference, candidate = 1500 * blobs(0), 1500 * blobs(0) + 500 * blobs(1)
    a, b = (np.where(mask, values.clip(-1024, 3000) + 1024, 0) for values in (reference, candidate))
    _, local = structural_similarity(a, b, data_range=4024, full=True)
    body = evaluate(image(reference), image(candidate), image(mask)).scores["body"]
    assert body["ssim"] == pytest.approx(local[mask & box(*[slice(3, -3)] * 3)].mean(), abs=1e-5)
    assert body["psnr_db"] == pytest.approx(peak_signal_noise_ratio(a[mask], b[mask], data_range=4024))
    assert body["mae_hu"] == pytest.approx(np.abs(candidate - reference)[mask].mean())


def test_errors_are_taken_over_each_tissue_of_the_reference():
    candidate = image(CT.array + np.select([BONE, LUNG, FAT], [-600, 50, -10], 0))
    result = evaluate(CT, candidate, image(BODY), lungs=image(LUNG))
    scores = result.scores
    assert [scores[name]["me_hu"] for name in ("bone", "lung", "fat", "soft_tissue")] == [-600, 50, -10, 0]
    assert (scores["bone"]["dice"], scores["cortical"]["dice"], scores["bone"]["mae_hu"]) == (1, 0, 600)
    assert (scores["lung"]["reference_hu"], scores["lung"]["candidate_hu"]) == (-800, -750)
    assert scores["lung"]["mu_error_percent"] == pytest.approx(25)
    mu_error = 5.1e-5 * 600 * BONE.sum() + 9.6e-5 * (50 * LUNG.sum() + 10 * FAT.sum())
    assert scores["body"]["mu_mae_per_cm"] == pytest.approx(mu_error / BODY.sum(), rel=1e-5)
    assert np.array_equal(result.difference.array, candidate.array - CT.array)


@pytest.mark.parametrize(("hu", "tissue"), [(139, "soft_tissue"), (140, "spongy"), (300, "spongy"), (301, "cortical")])
def test_a_value_on_a_threshold_falls_as_in_the_paper(hu, tissue):
    ct = image(np.where(BONE, hu, -100))
    assert evaluate(ct, ct, image(BODY)).scores[tissue]["volume_ml"] == pytest.approx(BONE.sum() * GRID.voxel_ml)


def test_a_candidate_without_bone_has_undefined_distances_not_zero():
    result = evaluate(CT, image(CT.array.clip(max=40)))
    bone = result.scores["bone"]
    assert (bone["dice"], bone["rvd_percent"], bone["precision"], bone["masd_mm"]) == (0, -100, None, None)
    assert result.scores["spongy"]["dice"] is None
    assert result.distance_error is None
    assert json.loads(json.dumps(result.scores, allow_nan=False)) == result.scores


def test_an_empty_mask_leaves_everything_undefined():
    scores = evaluate(CT, CT, image(~BODY & BODY)).scores
    assert {value for tissue in scores.values() for name, value in tissue.items() if name != "volume_ml"} == {None}


def test_a_bone_mask_has_the_same_keys_but_only_shape_measures():
    result, full = evaluate(CT, image(BONE)), evaluate(CT, CT)
    assert {k: list(v) for k, v in result.scores.items()} == {k: list(v) for k, v in full.scores.items()}
    assert (result.scores["bone"]["dice"], result.scores["bone"]["hausdorff_mm"]) == (1, 0)
    assert result.scores["bone"]["mae_hu"] is result.scores["cortical"]["dice"] is result.difference is None


def test_only_where_both_images_have_data_is_scored():
    half = Image(CT.array[:12], Grid((40, 36, 12), GRID.spacing))
    turned = Image.from_sitk(sitk.DICOMOrient(CT.to_sitk(), "PIR"))
    for pair in ((half, turned), (turned, half)):
        result = evaluate(*pair, image(BODY))
        assert (result.scores["body"]["scored_percent"], result.scores["bone"]["dice"]) == (50, 1)
        assert result.scores["body"]["mae_hu"] < 1e-3
        assert result.difference.grid == GRID


def test_without_a_mask_the_couch_is_not_counted_as_bone():
    with_couch = image(np.where(box(slice(None), 34), 400, CT.array))
    assert evaluate(with_couch, CT).scores["bone"]["dice"] == 1


def run(folder, candidate, *options):
    write_image(CT, folder / "ct.nii")
    write_image(candidate, folder / "guess.nii")
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    args = parser.parse_args(
        ["--reference", str(folder / "ct.nii"), "--candidate", str(folder / "guess.nii"), *options]
    )
    args.settings = Settings()
    command.main(args)


def test_the_command_prints_json_and_writes_both_maps(tmp_path, capsys):
    run(tmp_path, image(np.roll(CT.array, 2, axis=2)), "--json", "--out", str(tmp_path / "maps"))
    assert json.loads(capsys.readouterr().out)["bone"]["dice"] == 0.8
    assert read_image(tmp_path / "maps/distance_error.nii.gz").array.max() == 2
    assert read_image(tmp_path / "maps/difference.nii.gz").array[BONE].min() == -760


def test_the_command_takes_zeros_and_ones_as_a_bone_mask_and_leaves_no_stale_map(tmp_path, capsys):
    run(tmp_path, CT, "--out", str(tmp_path))
    assert (tmp_path / "difference.nii.gz").exists()
    capsys.readouterr()
    run(tmp_path, image(BONE), "--out", str(tmp_path))
    assert capsys.readouterr().out.splitlines()[1].split() == ["dice", "1.000", "undefined", "undefined"]
    assert not (tmp_path / "difference.nii.gz").exists()


def test_the_command_refuses_images_that_do_not_overlap_as_they_lie(tmp_path):
    with pytest.raises(InputError, match=r"guess\.nii do not overlap"):
        run(tmp_path, Image(CT.array, Grid(GRID.size, GRID.spacing, (500, 0, 0))), "--as-it-lies")
