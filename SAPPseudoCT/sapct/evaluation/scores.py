"""Every measure for one candidate. docs/evaluation.md defines them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sapct.evaluation.distances import distance_error_map, distances
from sapct.evaluation.intensity import tissue_errors
from sapct.evaluation.measures import Measures, ratio
from sapct.evaluation.overlap import overlap
from sapct.evaluation.reference import needed_move, on_scale
from sapct.evaluation.similarity import SSIM_RADIUS, ms_ssim, psnr, ssim
from sapct.evaluation.tissues import bone_classes, ct_lungs, other_classes
from sapct.files.identity import check_person
from sapct.files.limits import TO_EVALUATE, check_memory
from sapct.findings import Finding
from sapct.header import STANDARD_KVP
from sapct.image import AIR_HU, Array, Box, Grid, Image
from sapct.numerics.masks import bounding_box
from sapct.numerics.resampling import interpolated
from sapct.preprocess.couch import ct_body
from sapct.settings import Settings


@dataclass(frozen=True, eq=False)
class _Pair:
    """Reference and candidate on the scoring grid, cropped to `box` around the scored `region`."""

    grid: Grid
    box: Box
    region: Array
    reference: Array
    candidate: Array
    whole: tuple[Array, Array, Array]
    """Reference, candidate and region, not cropped."""

    @property
    def has_hu(self) -> bool:
        return self.candidate.dtype != bool

    def uncropped(self, values: Array) -> Image:
        whole = np.zeros(self.grid.shape, np.float32)
        whole[self.box] = values * self.region
        return Image(whole, self.grid)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`scores[tissue][measure]` has the same keys for every candidate. The maps are made when first asked for."""

    scores: dict[str, Measures]
    _pair: _Pair = field(repr=False)
    _bones: tuple[Array, Array] = field(repr=False)
    findings: tuple[Finding, ...] = ()
    """What was done to the reference before it was used."""

    @cached_property
    def distance_error(self) -> Image | None:
        """Millimetres from each voxel of the reference's bone to the candidate's; None if the candidate has none."""
        reference, candidate = self._bones
        if not candidate.any():
            return None
        return self._pair.uncropped(distance_error_map(reference, candidate, self._pair.grid.voxel_mm))

    @cached_property
    def difference(self) -> Image | None:
        """Candidate minus reference in HU, 0 outside the scored region; None for a bone mask."""
        pair = self._pair
        return pair.uncropped(pair.candidate.astype(np.float32) - pair.reference) if pair.has_hu else None


def evaluate(
    reference: Image,
    candidate: Image,
    mask: Image | None = None,
    *,
    lungs: Image | None = None,
    bone_hu: float = 140,
    cortical_hu: float = 300,
    kvp: float | None = None,
    mr: Image | None = None,
    align: bool = True,
    same_patient: bool = False,
    settings: Settings | None = None,
) -> Evaluation:
    """Score a pseudo-CT or a bone mask against the patient's CT, inside `mask` and where both have data.

    A reference that does not lie on the candidate is aligned first. The two are scored on the mask's grid, or else on
    the candidate's. For many candidates of an aligned CT, save time with `align=False`, `ct_body` and `ct_lungs`.

    Args:
        reference: The real CT, in HU.
        candidate: A pseudo-CT in HU, or a boolean bone mask.
        mask: The region to score; by default the body in the reference.
        lungs: The lung mask; by default the lungs in the reference.
        bone_hu: The lowest CT number of bone, in HU.
        cortical_hu: Bone above this CT number, in HU, is cortical; the rest is spongy.
        kvp: The tube voltage, in kV, of an image whose own is unknown. By default the reference is taken to have the
            candidate's, and the candidate 120.
        mr: The MR that the candidate was made from, to align to. A run's results have it with them.
        align: Whether to check that the images lie on each other, and align them if not.
        same_patient: The images are of one person, even if their DICOM tags differ.
        settings: The settings of the alignment.

    Returns:
        `scores[tissue][measure]`, as defined in docs/evaluation.md; the difference and distance-error maps; `findings`.

    Raises:
        InputError: The images are of different patients or cannot be aligned, or `kvp` has no attenuation curve.

    Example:
        >>> ct = sapct.read_ct("patient/ct.nii.gz")
        >>> scores = sapct.evaluate(ct, ct.like(ct.array + 10)).scores
        >>> round(scores["body"]["mae_hu"])
        10
    """
    check_memory(TO_EVALUATE * (mask or candidate).array.size, "the evaluation")
    if not same_patient:
        images = {"the reference": reference, "the candidate": candidate, "the MR": mr}
        check_person({name: image.header for name, image in images.items() if image})
    reference_kvp, kvp = reference.kvp or kvp, candidate.kvp or kvp or STANDARD_KVP
    if candidate.array.dtype == bool:  # it has no scale of its own
        kvp = reference_kvp or kvp
    reference, findings = on_scale(reference, reference_kvp, kvp)
    move = needed_move(reference, candidate, mr, settings or Settings()) if align else None
    if move:
        mask, lungs = (one and move.mask(one, reference, candidate) for one in (mask, lungs))
    grid, covered = (mask or candidate).grid, None
    if move:
        reference, covered = move.ct(reference, grid), move.coverage(reference.grid, grid).array
        findings.append(move.finding(reference))
    if mask is None or lungs is None:
        body = ct_body(reference)
        mask, lungs = mask or body, lungs or ct_lungs(reference, body)
    wanted = interpolated(mask, grid).array > 0
    pair = _paired(reference, candidate, wanted if covered is None else wanted & covered, grid)

    true_bones = _bones(pair.reference, pair.region, bone_hu, cortical_hu)
    bones = _bones(pair.candidate, pair.region, bone_hu, cortical_hu)
    others = other_classes(pair.reference, interpolated(lungs, grid).array[pair.box] > 0, bone_hu)

    scores = {
        name: _shape_measures(true_bone, bones.get(name), grid) | _value_measures(pair, true_bone, kvp)
        for name, true_bone in true_bones.items()
    }
    scores |= {name: _value_measures(pair, tissue & pair.region, kvp) for name, tissue in others.items()}
    scores["body"] = _value_measures(pair, pair.region, kvp) | {
        "psnr_db": psnr(pair.reference, pair.candidate, pair.region) if pair.has_hu else None,
        "ssim": ssim(pair.reference, pair.candidate, pair.region) if pair.has_hu else None,
        "ms_ssim": ms_ssim(*pair.whole) if pair.has_hu else None,
        "scored_percent": ratio(100 * int(np.count_nonzero(pair.region)), int(np.count_nonzero(wanted))),
    }
    return Evaluation(scores, pair, (true_bones["bone"], bones["bone"]), tuple(findings))


def _paired(reference: Image, candidate: Image, wanted: Array, grid: Grid) -> _Pair:
    region = wanted
    for image in (reference, candidate):
        if not image.grid.matches(grid):
            region = region & image.field_of_view(grid)
    box = bounding_box(region, SSIM_RADIUS)
    true, found = (interpolated(image, grid, AIR_HU).array for image in (reference, candidate))
    return _Pair(grid, box, region[box], true[box], found[box], (true, found, region))


def _bones(values: Array, region: Array, bone_hu: float, cortical_hu: float) -> dict[str, Array]:
    classes = {"bone": values} if values.dtype == bool else bone_classes(values, bone_hu, cortical_hu)
    return {name: bone & region for name, bone in classes.items()}


def _shape_measures(reference: Array, candidate: Array | None, grid: Grid) -> Measures:
    if candidate is None:
        # Two empty masks leave every measure undefined.
        reference = candidate = np.zeros((1, 1, 1), bool)
    return overlap(reference, candidate) | distances(reference, candidate, grid.voxel_mm)


def _value_measures(pair: _Pair, tissue: Array, kvp: float) -> Measures:
    planes = zip(pair.reference, pair.candidate, tissue, strict=True) if pair.has_hu else ()
    errors = tissue_errors(((true[inside], found[inside]) for true, found, inside in planes), kvp)
    return {"volume_ml": int(np.count_nonzero(tissue)) * pair.grid.voxel_ml} | errors
