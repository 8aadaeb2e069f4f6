"""The Interfile export and the projector, against STIR itself."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from pet_support import ball, call, needs, saved, write_dicom

from sapct.cli import main
from sapct.export.commands import export_mumap
from sapct.export.interfile import gantry_grid, write_interfile
from sapct.image import Grid
from sapct.pet.projector import bin_count, system_matrix

PROGRAM = "calculate_attenuation_coefficients"
pytestmark = needs(PROGRAM)

RINGS, VIEWS, BINS, BIN_MM, RING_MM = 8, 24, 41, 4.0, 8.0
PLANES = 2 * RINGS - 1
ANGLES = np.pi * np.arange(VIEWS) / VIEWS
AXIS = np.array([15.0, -140.0, 400.0])
SCANNER = f"""!INTERFILE :=
name of data file := scanner.s
!imaging modality := PT
!type of data := PET
!PET data type := Emission
applied corrections := {{arc correction}}
!number format := float
!number of bytes per pixel := 4
number of dimensions := 4
matrix axis label [4] := segment
!matrix size [4] := 1
matrix axis label [3] := axial coordinate
!matrix size [3] := {{{RINGS}}}
matrix axis label [2] := view
!matrix size [2] := {VIEWS}
matrix axis label [1] := tangential coordinate
!matrix size [1] := {BINS}
minimum ring difference per segment := {{0}}
maximum ring difference per segment := {{0}}
number of rings := {RINGS}
number of detectors per ring := {2 * VIEWS}
inner ring diameter (cm) := 60
distance between rings (cm) := {RING_MM / 10}
default bin size (cm) := {BIN_MM / 10}
maximum number of non-arc-corrected bins := {BINS}
default number of arc-corrected bins := {BINS}
!END OF INTERFILE :=
"""
PROJECTOR = """Forward Projector parameters :=
type := Matrix
Forward Projector Using Matrix Parameters :=
Matrix type := Ray Tracing
Ray tracing matrix parameters :=
number of rays in tangential direction to trace for each bin := 10
End Ray tracing matrix parameters :=
End Forward Projector Using Matrix Parameters :=
End :=
"""
WHERE_STIR_PUTS_IT = """
import json, sys, stir, stirextra, numpy
image = stir.FloatVoxelsOnCartesianGrid.read_from_file(sys.argv[1])
values, first = stirextra.to_numpy(image), image.get_min_indices()
index = [numpy.average(axis, weights=values) + first[n + 1] for n, axis in enumerate(numpy.indices(values.shape))]
def lps(*index):
    point = image.get_LPS_coordinates_for_indices(stir.make_FloatCoordinate(*index))
    return numpy.array([point[3], point[2], point[1]])
print("LPS", json.dumps((lps(*index) - lps((len(values) - 1) / 2, 0, 0)).tolist()))
"""


@pytest.fixture(autouse=True)
def stirs_configuration(monkeypatch):
    """Conda's build finds it only through this variable."""
    prefix = Path(shutil.which(PROGRAM)).parents[1]
    monkeypatch.setenv("STIR_CONFIG_DIR", str(next(prefix.glob("share/STIR*/config"))))


def stirs_integrals(header):
    """[ring, view, bin], from STIR's attenuation factors."""
    folder = header.parent
    for name, text in {"scanner.hs": SCANNER, "scanner.s": "", "projector.par": PROJECTOR}.items():
        (folder / name).write_text(text)
    call(PROGRAM, "--AF", folder / "factors.hs", header, folder / "scanner.hs", folder / "projector.par")
    factors = np.fromfile(folder / "factors.s", "<f4")
    if "matrix axis label [3] := view" in (folder / "factors.hs").read_text():
        return -np.log(factors.reshape(VIEWS, RINGS, BINS).swapaxes(0, 1))
    return -np.log(factors.reshape(RINGS, VIEWS, BINS))


def ball_mumap(folder, offset, radius):
    water = ball(Grid.centred((71, 70, 75), 1.5, AXIS + offset + (4, -3, 2)), AXIS + offset, radius)
    return saved(water.like(0.096 * water.array), folder / "mu.nii")


@pytest.mark.parametrize(("size", "shift"), [(40, 0), (41, 0), (40, 9)])
def test_stirs_attenuation_factors_match_the_chords_of_a_ball_off_the_axis(tmp_path, size, shift):
    (x, y, z), radius = (22, -13, 9), 40
    pet = ball(Grid.centred((size, size, PLANES), RING_MM / 2, AXIS + np.array([shift, -shift, 0])), AXIS, 30)
    options = {"pet": saved(pet, tmp_path / "pet.nii"), "axis": tuple(AXIS[:2]) if shift else None}
    export_mumap(ball_mumap(tmp_path, (x, y, z), radius), tmp_path / "mu.hv", **options)

    # Head first, the rings run from the head to the feet.
    height = -RING_MM * (np.arange(RINGS) - (RINGS - 1) / 2)[:, None, None] - z
    across = BIN_MM * (np.arange(BINS) - BINS // 2) - (x * np.cos(ANGLES) + y * np.sin(ANGLES))[:, None]
    squared = radius**2 - height**2 - across**2
    theirs, clear = stirs_integrals(tmp_path / "mu.hv"), squared > 25**2
    # The tubes of the end rings reach beyond the image.
    clear[[0, -1]] = False
    assert np.exp(-theirs[clear]) == pytest.approx(np.exp(-0.0096 * 2 * np.sqrt(squared[clear])), rel=0.015)
    assert theirs[squared < -(25**2)].max() < 1e-3


@pytest.mark.parametrize("position", ["HFS", "HFP", "FFS", "FFP"])
def test_stir_finds_a_marker_where_it_is_in_the_patient_however_they_lie(tmp_path, position):
    pet = ball(Grid.centred((30, 30, 20), 4, AXIS), AXIS + np.array([25, 17, 11]), 10)
    folder = write_dicom(pet, tmp_path / "pet", "PT", PatientPosition=position)
    export_mumap(ball_mumap(tmp_path, (25, 17, 11), 10), tmp_path / "mu.hv", pet=folder)
    python = Path(shutil.which(PROGRAM)).with_name("python")
    output = call(python, "-W", "ignore", "-c", WHERE_STIR_PUTS_IT, tmp_path / "mu.hv")
    assert json.loads(output.partition("LPS")[2].splitlines()[0]) == pytest.approx([25, 17, 11], abs=0.1)


def test_the_projector_gives_stirs_line_integrals(tmp_path):
    grid = gantry_grid(Grid.centred((41, 41, PLANES), BIN_MM, AXIS), AXIS[:2], "HFS")
    disc = ball(grid, AXIS + np.array([8, -5, 0]), 60)
    plane = disc.array[RINGS] * np.random.default_rng(0).uniform(0.02, 0.16, grid.shape[1:]).astype(np.float32)
    write_interfile(disc.like(np.broadcast_to(plane, grid.shape)), tmp_path / "mu.hv", "HFS")
    ours = (system_matrix(plane.shape, BIN_MM, ANGLES) @ plane.ravel()).reshape(VIEWS, -1)
    margin = (bin_count(plane.shape) - BINS) // 2
    theirs = stirs_integrals(tmp_path / "mu.hv")[RINGS // 2]
    assert ours[:, margin:-margin] == pytest.approx(theirs, abs=0.002 * float(theirs.max()))


def test_the_manuals_recipe_gives_back_the_activity(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[2] / "docs/correction.md").read_text("utf-8")
    blocks = dict(re.findall(r"```(sh|ini)\n(.*?)```", manual, re.DOTALL))
    grid = Grid.centred((41, 41, PLANES), BIN_MM, AXIS)
    water = ball(grid, AXIS + np.array([10, -6, 0]), 60)
    saved(water, tmp_path / "pet.nii.gz")
    saved(water.like(0.096 * water.array), tmp_path / "result/mumap.nii.gz")
    # The chords of a ball of uniform activity, in pixels as STIR counts them, attenuated along their length.
    height = RING_MM * (np.arange(RINGS) - (RINGS - 1) / 2)[:, None, None]
    across = BIN_MM * (np.arange(BINS) - BINS // 2) - (10 * np.cos(ANGLES) - 6 * np.sin(ANGLES))[:, None]
    chords = 2 * np.sqrt(np.maximum(60**2 - height**2 - across**2, 0))
    (chords / BIN_MM * np.exp(-0.0096 * chords)).swapaxes(0, 1).astype("<f4").tofile("prompts.s")
    by_view = SCANNER.replace("[3] := axial", "[2] := axial").replace("[2] := view", "[3] := view")
    by_view = by_view.replace("size [3] := {", "size [2] := {").replace(f"size [2] := {VIEWS}", f"size [3] := {VIEWS}")
    Path("prompts.hs").write_text(by_view.replace("scanner.s", "prompts.s\nimagedata byte order := LITTLEENDIAN"))
    Path("osem.par").write_text(blocks["ini"])
    for program, *arguments in map(shlex.split, blocks["sh"].splitlines()):
        assert main(arguments) == 0 if program == "sapct" else call(program, *arguments)
    image = np.fromfile("corrected_24.v", "<f4").reshape(PLANES, -1, BINS)
    assert image[3:-3, 15:26, 15:26].mean() == pytest.approx(1, rel=0.03)
