import io
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from scipy import ndimage

from sapct.image import Grid, Image
from sapct.report import pictures, planes
from sapct.report.run_report import MOST_CLOSE_UPS, run_report

GRID = Grid.centred((60, 30, 24), (2, 3, 5), (10, -20, 300))


def ball(offset, radius):
    z, y, x = (np.indices(GRID.shape).T * GRID.voxel_mm - (np.array(GRID.shape) - 1) * GRID.voxel_mm / 2).T
    return Image(np.linalg.norm(np.stack([x, y, z], axis=-1) - offset, axis=-1) < radius, GRID)


def where(png, colour, tolerance=0.01):
    return np.abs(imread(io.BytesIO(png))[..., :3] - to_rgb(colour)).max(-1) < tolerance


def panels(mask):
    """The rows and columns of the three large patches, from left to right."""
    boxes = ndimage.find_objects(ndimage.label(mask)[0])
    return sorted((box for box in boxes if mask[box].sum() > 400), key=lambda box: box[1].start)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def images():
    body, lungs, bone = ball((0, 0, 0), 42), ball((18, 0, 10), 12), ball((-20, 10, -10), 9)
    hu = np.select([bone.array, lungs.array, body.array], [800, -800, 40], -1000).astype(np.float32)
    asm = body.array * np.where(np.arange(60) < 30, 1, 2).astype(np.uint8)
    others = {"mr": 500.0 * body.array - 400 * lungs.array, "pseudo_ct": hu, "mumap": 9.6e-5 * (hu + 1000), "asm": asm}
    return {"body": body, "lungs": lungs, "bone": bone} | {name: body.like(array) for name, array in others.items()}


@pytest.fixture
def record():
    return {
        "verdict": {"overall": "pass", "body": "pass", "lungs": "pass", "bone": "pass", "reasons": []},
        "version": "1.2.3",
        "method": "sap",
        "patient": {"id": "", "study_date": ""},
        "atlases_of_unknown_kvp": 0,
        "settings": {"registration": {"engine": "fast"}, "attenuation": {"kvp": 120}},
        "inputs": {"mr": {"name": "mr.nii.gz", "sha256": "ab" * 32}},
        "atlases": ["first", "second", "unused"],
        "lung_volume_ml": 7.2,
        "findings": [{"kind": "void", "message": "A signal void.", "position": list(GRID.centre)}],
        "stages": [
            {"name": "register", "seconds": 1.25, "reused": True},
            {"name": "fuse", "seconds": 2.05, "reused": False},
        ],
    }


def test_left_posterior_superior_is_drawn_where_a_radiologist_expects_it():
    corner = ball((30, 20, 30), 14)
    png = pictures.label_picture(corner.like(1 + corner.array), ["all", "corner"], at=planes.through(corner))
    sides = [
        (
            np.sign(spot[1].start + spot[1].stop - whole[1].start - whole[1].stop),
            np.sign(spot[0].start + spot[0].stop - whole[0].start - whole[0].stop),
        )
        for whole, spot in zip(*(panels(where(png, pictures.label_colour(k))) for k in (1, 2)), strict=True)
    ]
    right, down, up = 1, 1, -1
    assert sides == [(right, down), (right, up), (right, up)]
    assert [view.letters for view in planes.THREE_PLANES] == ["RLAP", "RLSI", "APSI"]


def test_all_planes_have_one_true_scale():
    png = pictures.label_picture(Image(np.ones(GRID.shape, np.uint8), GRID), ["all"])
    drawn = [(c.stop - c.start, r.stop - r.start) for r, c in panels(where(png, pictures.label_colour(1)))]
    scales = np.divide(drawn, [(120, 90), (120, 120), (90, 120)])
    np.testing.assert_allclose(scales, scales.mean(), rtol=0.01)


def test_planes_pass_through_a_mask_in_two_parts():
    both = Image(ball((-35, 0, 10), 15).array | ball((35, 0, 10), 15).array, GRID)
    for at in (planes.through(both), planes.middle(both)):
        assert all(view.cut(both, at).sum() > 30 for view in planes.THREE_PLANES)


def test_a_tilted_grid_is_refused_rather_than_mislabelled():
    flipped = Grid(GRID.size, GRID.spacing, direction=(-1, 0, 0, 0, 1, 0, 0, 0, 1))
    with pytest.raises(ValueError, match="patient's axes"):
        pictures.grey_picture(Image(np.zeros(GRID.shape), flipped), "HU")


@pytest.mark.filterwarnings("error")
def test_a_hundred_names_of_any_text_each_get_a_colour_in_the_legend():
    names = [r"$\nonsense{$", "_hidden", "患者", "x" * 300, *(f"atlas {k}" for k in range(96))]
    png = pictures.label_picture(Image(np.zeros(GRID.shape, np.uint8), GRID), names)
    pixels = {
        bytes(p).hex()
        for p in np.unique(np.rint(imread(io.BytesIO(png))[::4, ::4, :3] * 255).astype(np.uint8).reshape(-1, 3), axis=0)
    }
    assert len({pictures.label_colour(k)[1:] for k in range(1, 101)} & pixels) == 100


def test_the_alignment_picture_moves_with_the_ct_and_carries_no_metadata(images):
    ct = images["pseudo_ct"]
    moved = Image(ct.array, Grid.centred(GRID.size, GRID.spacing, np.add(GRID.centre, (12, 0, 0))))
    aligned, shifted = (pictures.alignment_picture(images["mr"], image) for image in (ct, moved))
    before, after = (np.nonzero(where(png, pictures.ORANGE, 0.2)[:-40, :420])[1].mean() for png in (aligned, shifted))
    assert after - before == pytest.approx(12 * 1080 / 330, abs=4)
    assert not re.search(rb"tEXt|iTXt|zTXt|eXIf|tIME", aligned[: aligned.index(b"IDAT")])


def test_the_report_stands_alone_and_tells_the_whole_run_findings_first(record, images):
    page = Page(run_report(record, images))
    assert len(page.links) == 7
    assert all(link.startswith("data:image/png;base64,") for link in page.links)
    assert "link" not in page.tags
    expected = [
        "not a medical device",
        "1.2.3",
        "Mean of bone, HU800270 to 900",
        "A signal void.",
        "Signature",
        "1: first50.0 %",
        "3: unused0.0 %",
        "(7 ml)",
        "reused",
        "Total3.3",
        "ab" * 32,
        "enginefast",
    ]
    places = [page.text.replace("\n", "").index(text) for text in expected]
    assert places == sorted(places)


def test_users_text_is_never_markup(record, images):
    markup = '<script>"&'
    record["atlases"][0] = record["findings"][0]["message"] = record["inputs"]["mr"]["name"] = markup
    page = Page(run_report(record, images))
    assert page.tags.count("script") == 2  # the viewer, and its volumes
    assert page.text.count(markup) == 3


def test_every_finding_is_listed_but_only_the_first_few_in_view_are_drawn(record, images):
    positions = [None, [0, 0, 9000], *[list(GRID.centre)] * (MOST_CLOSE_UPS + 2)]
    record["findings"] = [{"kind": "void", "message": "A signal void.", "position": at} for at in positions]
    cards = run_report(record, images).split("<h2>Skeleton")[0].split('class="finding"')[1:]
    assert ["<img" in card for card in cards] == [False] * 2 + [True] * MOST_CLOSE_UPS + [False] * 2


@pytest.mark.filterwarnings("error")
def test_a_single_blank_slice_from_a_bone_only_method_still_gets_a_report(record):
    blank = Image(np.zeros((1, 8, 8), np.uint8), Grid((8, 8, 1), (1, 1, 1)))
    text = Page(
        run_report(record | {"findings": []}, dict.fromkeys(["mr", "body", "lungs", "bone", "asm"], blank))
    ).text
    assert "The lung mask is empty" in text
    assert "The bone mask is empty" in text
    assert "Pseudo-CT and" not in text


def test_importing_the_report_loads_neither_matplotlib_nor_jinja():
    code = "import sys, sapct.report.run_report; print(sorted({'matplotlib', 'jinja2'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
