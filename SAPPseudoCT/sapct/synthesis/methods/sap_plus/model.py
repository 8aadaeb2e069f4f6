"""The trained model as plain arrays, and its training on a library."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sapct.errors import NoAtlasError
from sapct.image import Array, Grid, Image
from sapct.library.atlas import Atlas
from sapct.library.manifest import Entry
from sapct.numerics.masks import bounding_box
from sapct.numerics.parallel import each
from sapct.numerics.resampling import regrid
from sapct.preprocess.scan import Scan
from sapct.preprocess.skeleton import ct_skeleton
from sapct.synthesis.fusion import fuse
from sapct.synthesis.methods.sap_plus import refiner
from sapct.synthesis.methods.sap_plus.choice import chosen_atlases
from sapct.synthesis.methods.sap_plus.layers import ALWAYS, OUTPUTS, atlas_layers, in_units, stacked, target_layers
from sapct.synthesis.methods.sap_plus.lung_density import lung_signal, signal_gain, volume_line
from sapct.synthesis.methods.sap_plus.patches import BATCH, PATCH, Sample
from sapct.synthesis.supply import LibrarySupply

_MOST_PATIENTS, _MOST_ATLASES = 48, 32
_MOST_VOXELS = 50_000_000  # of all patients together; of a large one a slab is taken
_VISITS = 240  # to each voxel of the library's bodies
_STEPS = (1500, 3600)  # the most take under 15 minutes on two cores
_LEAST_LEFT = 1 / 3
_WHOLE = 0.9
_WEIGHTS = "weights/"


@dataclass(frozen=True, eq=False)
class Model:
    weights: Mapping[str, Array]
    layers: Sequence[str]
    """The names of the layers that it is shown, in order."""
    spacing: Array
    """The voxel size (x, y, z; mm) that it was trained at."""
    lung_line: Array
    lung_gain: Array
    steps: int = 0
    """How many steps a training from nothing would have needed to get this far."""

    def as_arrays(self) -> dict[str, Array]:
        arrays = {"layers": np.array(self.layers), "spacing": self.spacing}
        arrays |= {"lung_line": self.lung_line, "lung_gain": self.lung_gain, "steps": np.array(self.steps)}
        return arrays | {_WEIGHTS + name: values for name, values in self.weights.items()}

    @classmethod
    def of(cls, arrays: Mapping[str, Array]) -> "Model | None":
        """None unless the arrays are a whole model. They may come from another site, or another release."""
        with suppress(KeyError, TypeError, ValueError):
            layers = arrays["layers"].tolist()
            spacing, line, gain = arrays["spacing"], arrays["lung_line"], arrays["lung_gain"]
            from sapct.synthesis.methods.sap_plus.network import shapes  # JAX is slow to import

            wanted = shapes(len(layers) + 1, OUTPUTS) | refiner.shapes(len(layers))
            weights = {name: arrays[_WEIGHTS + name].astype(np.float32) for name in wanted}
            found = [one.shape for one in (*weights.values(), spacing, line, gain)]
            is_whole = found == [*wanted.values(), (3,), (4,), (2,)] and tuple(layers[: len(ALWAYS)]) == ALWAYS
            is_finite = all(np.isfinite(one).all() for one in (*weights.values(), line, gain))
            if is_whole and is_finite and 0.4 < spacing.min() <= spacing.max() <= 50:
                return cls(weights, layers, spacing, line, gain, int(arrays.get("steps", 0)))
        return None


def trained(supply: LibrarySupply) -> Model | None:
    """Train on the patients of `supply`, each with the others as their atlases. None if the effort is 0,
    or if no patient has an atlas: the network would then not know what to make of one.
    """
    library, entries, settings = supply.library, supply.entries, supply.library.settings
    if not settings.learning.effort or len(entries) < 2:
        return None
    from sapct.synthesis.methods.sap_plus.training import fit, fit_refiner  # JAX is slow to import

    places = _trained_on(entries)
    grids = {place: library.image(entries[place], "lungs").grid for place in places}
    most_voxels = _allowance([int(np.prod(grid.size)) for grid in grids.values()])
    # Pairs have the voxels of the site's MR.
    typical = [place for place in places if not entries[place].ct_only] or places
    x, y, z = np.median([grids[place].spacing for place in typical], axis=0)
    spacing = np.array([min(x, y), min(x, y), z])

    # Where most atlases are CTs, a pair's CT is simulated too: its anatomy would else be seen in one contrast only.
    mostly_cts = 2 * sum(entries[place].ct_only for place in places) > len(places)

    def prepared(turn: int) -> tuple[dict[str, Array], Grid, tuple[float, ...]]:
        place = places[turn]
        patient, others = library.patient(entries[place]), [*entries[place + 1 :], *entries[:place]]
        # Steps of the golden ratio spread the slabs evenly over the body.
        slab = _slab(patient, most_voxels, turn * 0.618 % 1)
        is_simulated = entries[place].ct_only or mostly_cts
        return *_layers(supply, slab, others[:_MOST_ATLASES], spacing, is_simulated), _lungs(patient)

    patients = []
    for one in each(prepared, range(len(places))):
        patients.append(one)
        supply.progress("prepare", len(patients), len(places))
    if not any("fit" in layers for layers, _, _ in patients):
        return None
    names = list(dict.fromkeys([*ALWAYS, *(name for layers, _, _ in patients for name in layers)]))
    names = [name for name in names if name not in ("truth", "known", "skeleton")]
    volumes, signals, lung_hu = np.array([lungs for _, _, lungs in patients]).T
    signals[[entries[place].ct_only for place in places]] = np.nan
    samples = []
    for place in places:
        layers, grid, _ = patients.pop(0)
        if not entries[place].ct_only:
            samples.append(Sample(stacked(layers, [*names, "truth", "known"]), grid, names))
        if "skeleton" in layers:
            bare = {name: values for name, values in layers.items() if name not in names[len(ALWAYS) :]}
            bare["mr"] = layers["skeleton"]
            samples.append(Sample(stacked(bare, [*names, "truth", "known"]), grid, names, ct_only=True))
    usual = _VISITS * sum(np.count_nonzero(one.layers[-1]) for one in samples) / (BATCH * np.prod(PATCH))
    whole = max(round(settings.learning.effort * np.clip(usual, *_STEPS)), 1)
    start, steps = _start(supply.earlier.get("sap-plus", {}), names, len(entries), whole)
    bone_hu, checkpoint = settings.bone.threshold_hu, supply.checkpoint("sap-plus")
    weights = fit(samples, steps, bone_hu, checkpoint, lambda done: supply.progress("learn", done, steps), start)
    weights |= fit_refiner(samples, weights, whole, bone_hu)
    return Model(weights, names, spacing, volume_line(volumes, lung_hu), signal_gain(signals, lung_hu), whole)


def _start(
    arrays: Mapping[str, Array], names: Sequence[str], patients: int, steps: int
) -> tuple[Mapping[str, Array] | None, int]:
    """The weights of an earlier model, if they fit these layers, and how many of the steps are then left."""
    earlier = Model.of(arrays)
    if not earlier or list(earlier.layers) != list(names):
        return None, steps
    done = min(earlier.steps, steps) * len(arrays["patients"]) / patients
    return earlier.weights, math.ceil(max(steps - done, _LEAST_LEFT * steps))


def _trained_on(entries: Sequence[Entry]) -> list[int]:
    """The places of evenly spaced pairs and, if there are too few of those, of CT-only atlases."""
    places: list[int] = []
    for ct_only in (False, True):
        kind = [place for place, entry in enumerate(entries) if entry.ct_only == ct_only]
        count = min(_MOST_PATIENTS - len(places), len(kind))
        places += [kind[step * len(kind) // count] for step in range(count)]
    return places


def _allowance(sizes: Sequence[int]) -> int:
    """The most voxels of one patient. What the small ones leave of an equal share goes to the large ones."""
    ordered = sorted(sizes)
    return max((_MOST_VOXELS - sum(ordered[:count])) // (len(sizes) - count) for count in range(len(sizes)))


def network_grid(grid: Grid, spacing: Array) -> Grid:
    """The grid on which the network sees a scan. One of nearly the right voxel size keeps its very voxels."""
    is_near = np.abs(np.log(np.divide(grid.spacing, spacing))) < 0.1
    is_near[:2] = is_near[:2].all() and np.isclose(grid.spacing[0], grid.spacing[1], rtol=0.02)
    return grid.with_spacing(np.where(is_near, grid.spacing, spacing))


def _slab(patient: Atlas, most_voxels: int, height: float) -> Atlas:
    """The patient without the air around them, cut to that many voxels at a relative height."""
    along, *across = bounding_box(patient.covered.array, 4)
    depth, rows, columns = patient.ct.array[along, *across].shape
    slices = min(max(most_voxels // (rows * columns), 2 * PATCH[0]), depth)
    start = along.start + round(height * (depth - slices))
    box = slice(start, start + slices), *across
    images = {name: image.cropped(box) for name, image in patient.scan.images.items() if name != "pet"}
    return replace(patient, scan=Scan.of(images), ct=patient.ct.cropped(box), covered=patient.covered.cropped(box))


def _layers(
    supply: LibrarySupply, patient: Atlas, others: Sequence[Entry], spacing: Array, is_simulated: bool
) -> tuple[dict[str, Array], Grid]:
    scan, grid = patient.scan, network_grid(patient.ct.grid, spacing)
    layers = target_layers(scan) | {"truth": in_units(patient.ct.array), "known": patient.covered.array}
    if is_simulated:
        layers["skeleton"] = ct_skeleton(patient.ct)[0]
    # A patient whom no other resembles still trains the network to do without atlases.
    with suppress(NoAtlasError):
        layers |= atlas_layers(fuse(scan.mr, chosen_atlases(supply.for_training(scan, others), search=False)[0]))
    return {
        name: regrid(Image(values, scan.mr.grid), grid).array.astype(np.float16) for name, values in layers.items()
    }, grid


def _lungs(patient: Atlas) -> tuple[float, ...]:
    """The lungs' volume if they are whole, their signal and their mean HU; NaN unless the CT shows all of them."""
    scan = patient.scan
    lungs = scan.lungs.array & patient.covered.array
    if lungs.sum() <= _WHOLE * scan.lungs.array.sum():
        return np.nan, np.nan, np.nan
    return scan.whole_lung_ml or np.nan, lung_signal(scan), float(patient.ct.array[lungs].mean())
