"""Warps, both engines, and a CT's alignment to its MR, on known motions."""

import importlib.metadata
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scans import chest, cropped, dice, target
from scipy import ndimage

from sapct import cli
from sapct.errors import RegistrationError
from sapct.files.images import write_image
from sapct.image import Grid, Image
from sapct.library.manifest import Manifest, write_manifest
from sapct.library.storage import Library
from sapct.registration import Registrar
from sapct.registration.alignment import align_ct, as_mr
from sapct.registration.pose import Pose
from sapct.registration.warp import Warp
from sapct.settings.sections import Alignment, Registration


def smooth_warp(grid, size_mm, seed=0):
    nodes = grid.with_spacing(20)
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(3, *nodes.shape)), (0, 3, 3, 3))
    return Warp((field * size_mm / field.std()).astype("f4"), nodes)


def as_itk_field(warp, grid):
    parts = [Image(part, grid).to_sitk() for part in warp.on(grid).array[::-1]]
    return sitk.Cast(sitk.Compose(parts), sitk.sitkVectorFloat64)


def moved(image, shift):
    return Image(image.array, replace(image.grid, origin=tuple(np.add(image.grid.origin, shift).tolist())))


@pytest.fixture(scope="module")
def scan(phantom):
    return target(phantom.mr).scan


def test_a_warp_moves_an_image_as_itk_does(scan):
    mr, warp = scan.mr, smooth_warp(scan.mr.grid, 6)
    expected = sitk.Resample(mr.to_sitk(), sitk.DisplacementFieldTransform(as_itk_field(warp, mr.grid)))
    np.testing.assert_allclose(warp.apply(mr, mr.grid).array, sitk.GetArrayFromImage(expected), atol=0.5)


def test_composed_warps_are_one_after_the_other():
    grid = Grid.centred((30, 30, 30), 5, (0, 0, 0))
    ramp, first = Image(np.indices(grid.shape).sum(0).astype("f4"), grid), smooth_warp(grid, 3).on(grid)
    second = smooth_warp(grid, 3, 1).on(grid)
    twice, once = first.apply(second.apply(ramp, grid), grid), second.after(first).apply(ramp, grid)
    np.testing.assert_allclose(once.array[8:-8, 8:-8, 8:-8], twice.array[8:-8, 8:-8, 8:-8], atol=1e-3)


def test_folds_are_found_and_smoothed_away():
    grid = Grid.centred((12, 12, 12), 4, (0, 0, 0))
    stretch = Warp((np.indices(grid.shape).T * (2.0, -1.0, 0.4)).T.astype("f4").copy(), grid)
    np.testing.assert_allclose(stretch.jacobian(), 1.5 * 0.75 * 1.1, rtol=1e-5)
    stretch.array[2, 6, 6, 6] += 15
    assert stretch.jacobian().min() < 0 < stretch.unfolded().jacobian().min()


def residual_mm(found, known, where, shift=(0, 0, 0)):
    """The target was made with `known`, so that is the warp to find."""
    difference = found.on(where.grid).array - known.on(where.grid).array - np.reshape(shift[::-1], (3, 1, 1, 1))
    return np.linalg.norm(difference, axis=0)[where.array].mean()


def test_the_fast_engine_finds_a_warp_from_afar_in_a_partial_view_without_folds(scan, phantom):
    known, shift = smooth_warp(scan.mr.grid, 6), (300.0, -250.0, 500.0)
    fixed, body = (chest(known.apply(image, image.grid), phantom) for image in (scan.mr, scan.body))
    found = Registrar(fixed, Registration())(moved(scan.mr, shift))
    assert residual_mm(found, known, body.like(body.array > 0.5), shift) < 4  # about half a voxel, from 10 mm
    assert found.jacobian().min() > 0
    assert sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(as_itk_field(found, fixed.grid))).min() > 0


def register(fixed, moving, settings):
    return Registrar(fixed, settings)(moving)


def test_elastix_finds_a_warp_too(scan, phantom):
    mr, body = chest(scan.mr, phantom), chest(scan.body, phantom)
    known, shift = smooth_warp(mr.grid, 4), (40.0, -30.0, 500.0)
    settings = Registration(engine="elastix", elastix_levels=2, elastix_iterations=60, elastix_grid_mm=50)
    # In a process of its own, as in Slicer, since PyPI's itk can crash beside the ITK that the scene tests load.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        found = child.submit(register, known.apply(mr, mr.grid), moved(mr, shift), settings).result()
    assert residual_mm(found, known, body, shift) < 0.6 * residual_mm(Warp(0 * known.array, known.grid), known, body)


@pytest.mark.parametrize("command", ["run", "compare", "tune"])
def test_without_elastix_a_command_says_how_to_install_it_before_any_stage(
    command, phantom, tmp_path, monkeypatch, capsys
):
    def version(name, installed=importlib.metadata.version):
        return installed("not-installed" if name == "itk-elastix" else name)

    monkeypatch.setattr(importlib.metadata, "version", version)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "library").mkdir()
    write_manifest(Manifest({}), tmp_path / "library")
    write_image(phantom.mr, tmp_path / "mr.nii")
    arguments = ["--mr=mr.nii", "--library=library"] if command == "run" else ["library"]
    assert cli.main([command, *arguments, "--out=out", "--engine=elastix"]) == 2
    assert '-m pip install "sapct[elastix]"' in capsys.readouterr().err
    assert not list(tmp_path.glob("out*"))


def test_an_atlas_of_noise_is_refused(scan, phantom):
    mr = chest(scan.mr, phantom)
    noise = mr.like(np.random.default_rng(0).uniform(600, 2000, mr.grid.shape).astype("f4"))
    with pytest.raises(RegistrationError, match="LNCC"):
        Registrar(mr, Registration(lowest_similarity=0.5))(noise)


def test_a_ct_is_aligned_from_another_couch(scan, phantom):
    mr, body, truth = (chest(image, phantom) for image in (scan.mr, scan.body, phantom.true_ct))
    tilt = sitk.Euler3DTransform(mr.grid.centre, 0.05, 0, 0.07)
    ct = Image.from_sitk(sitk.Resample(phantom.true_ct.to_sitk(), tilt, defaultPixelValue=-1000))
    aligned = align_ct(mr, body, moved(cropped(ct, slice(30, None)), (80, 150, -600)), Alignment())
    assert dice(aligned.ct.array > 140, truth.array > 140) > 0.7
    assert np.abs(aligned.ct.array - truth.array)[body.array].mean() < 60  # it was interpolated twice, at 7 mm


def test_a_ct_that_lies_on_its_mr_is_not_blurred_by_the_alignments_own_error(scan, phantom):
    body, truth = (chest(image, phantom) for image in (scan.body, phantom.true_ct))
    mr = truth.like(1000 * as_mr(truth).array)
    aligned = align_ct(mr, body, truth, Alignment())
    assert not aligned.warp.array.any()


@pytest.mark.parametrize("pose", [Pose(True, 0), Pose(False, 1, 0.5), Pose(True, 3, 2.0)])
def test_a_pose_moves_voxels_and_grid_together(pose):
    grid, array = Grid((5, 4, 3), (1.0, 2.0, 3.0), (10.0, -20.0, 30.0)), np.zeros((3, 4, 5), "f4")
    array[2, 1, 4] = 1  # at (14, −18, 36)
    posed = pose(Image(array, grid))
    expected = {0: (-14, -18, 36), 1: (9, 7, 18), 3: (-36, 28, 72)}[pose.quarter_turns]
    assert posed.grid.point(np.argwhere(posed.array)[0]) == pytest.approx(expected)


@pytest.mark.parametrize(("degrees", "scale"), [(180, 1), (90, 1), (-65, 1), (0, 0.65), (180, 0.65)])
def test_an_atlas_finds_a_patient_who_is_prone_on_one_side_or_a_child(scan, phantom, library, degrees, scale):
    def dice_with(mr, truth):
        return dice(
            Registrar(mr, Registration())(atlas.scan.mr).apply(atlas.ct, mr.grid).array > 140, truth.array > 140
        )

    def posed(image):
        turned = ndimage.rotate(image.array, degrees, (1, 2), order=1)
        return Image(turned, Grid.centred(turned.shape[::-1], np.multiply(image.grid.spacing, scale), (5, 6, 7)))

    atlas = Library(library).load(Library(library).entries()[0])
    truth = phantom.true_ct.like(phantom.true_ct.array.clip(0))
    assert dice_with(posed(scan.mr), posed(truth)) > dice_with(scan.mr, truth) - 0.06


def test_a_mirror_image_is_used_only_where_it_is_allowed(scan, phantom):
    half = chest(scan.mr, phantom).cropped(np.s_[:, :, :26])
    registrar, other = Registrar(half, Registration(lowest_similarity=0)), Pose(mirrored=True)(half)
    assert not registrar(other).pose.mirrored
    warp = registrar(other, mirror=True)
    assert warp.pose == Pose(mirrored=True)
    assert np.corrcoef(warp.apply(other, half.grid).array.ravel(), half.array.ravel())[0, 1] > 0.98
