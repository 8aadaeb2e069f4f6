"""The worker that 3D Slicer talks to."""

import io
import json

import numpy as np
import pytest

from sapct.cli import main
from sapct.files.images import read_image, read_mask, write_image
from sapct.library.manifest import image_path, read_manifest
from sapct.library.storage import Library
from sapct.pipeline.graph import STAGES


@pytest.fixture
def ask(tmp_path, monkeypatch, capsys):
    """The events that answer some requests, without the progress."""

    def serve(*requests):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(json.dumps(one, default=str) for one in requests)))
        assert main(["serve", str(tmp_path / "work")]) == 0
        events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        return [event for event in events if event["event"] != "progress"]

    return serve


def advance(cases, until, **more):
    inputs = {"mr": cases / "phantom-1" / "mr.nii.gz"} | more.pop("inputs", {})
    return {"do": "advance", "until": until, "inputs": inputs, "method": "gla", "settings": {}} | more


def test_stepping_through_the_stages_gives_the_command_lines_result(ask, cases, library, tmp_path):
    request = advance(cases, "mumap", library=library, exclude=["phantom-1", "phantom-2"])
    *steps, end = ask(request)
    assert ([step["step"] for step in steps], end) == (list(STAGES), {"event": "end"})
    assert steps[-1]["atlases"] == [Library(library).entry(f"phantom-{n}").alias for n in "34"]
    result = steps[-1]["images"]["pseudo_ct"]
    run = ["run", f"--mr={request['inputs']['mr']}", f"--library={library}", f"--out={tmp_path / 'out'}"]
    assert main([*run, "--method=gla", "--exclude", *request["exclude"]]) == 0
    assert (tmp_path / "out" / "pseudo_ct.nii.gz").read_bytes() == (tmp_path / result).read_bytes()


def test_the_reference_ct_is_aligned_exactly_as_the_library_aligns_it(ask, cases, library):
    case, atlases = cases / "phantom-1", Library(library)
    stored = image_path(library, atlases.entry("phantom-1"), "ct")
    score = {"inputs": {"mr": case / "mr.nii.gz"}, "settings": {}, "ct": case / "ct.nii.gz", "pseudo_ct": stored}
    step, _ = ask({"do": "score", **score})
    assert np.abs(read_image(step["images"]["aligned_ct"]).array - read_image(stored).array).max() <= 0.5
    assert step["scores"]["body"]["mae_hu"] < 0.5


def test_a_seed_chooses_one_lung_and_a_corrected_mask_is_taken_as_it_is(ask, cases, tmp_path):
    both = read_mask(tmp_path / ask(advance(cases, "lungs"))[2]["images"]["lungs"])
    voxels = np.argwhere(both.array)
    seed = both.grid.point(np.median(voxels[voxels[:, 2] < voxels[:, 2].mean()], axis=0))
    step, _ = ask(advance(cases, "lungs", seeds=[seed], known=["preprocess", "body"]))
    one = read_mask(tmp_path / step["images"]["lungs"])
    assert 0.3 < one.array.sum() / both.array.sum() < 0.7
    write_image(both.like(both.array & ~one.array), tmp_path / "other.nii")
    corrected = ask(advance(cases, "lungs", inputs={"lung_mask": tmp_path / "other.nii"}))[2]
    assert np.array_equal(read_image(tmp_path / corrected["images"]["lungs"]).array, both.array & ~one.array)


def test_the_first_pair_makes_a_library_under_any_name(ask, cases, tmp_path):
    inputs = {role: cases / "phantom-1" / f"{role}.nii.gz" for role in ("mr", "ct")}
    ask({"do": "add", "library": tmp_path / "new", "name": "../a b", "inputs": inputs, "settings": {}})
    assert [entry.id for entry in read_manifest(tmp_path / "new").atlases] == ["../a b"]


def test_the_worker_goes_on_after_bad_requests(ask, cases, tmp_path):
    command = {"do": "command", "arguments": ["compare", tmp_path / "none", "--out", tmp_path / "out"]}
    events = ask("nonsense", {"do": "_finish"}, advance(cases, "body", inputs={"mr": tmp_path / "no.nii"}), command)
    assert [event["event"] for event in events] == ["error", "end"] * 4
    assert "not an atlas library" in events[-2]["message"]


def test_only_a_method_with_atlases_needs_a_library(ask, cases):
    *steps, _ = ask(advance(cases, "mumap", method="dixon"))
    assert [step["step"] for step in steps] == list(STAGES)
    assert read_image(steps[-1]["images"]["mumap"]).array.max() == pytest.approx(0.101, abs=1e-3)
    assert "needs an atlas library" in ask(advance(cases, "mumap"))[0]["message"]


def test_an_earlier_ct_gives_bone_and_its_sources(ask, small):
    inputs = {"mr": small.patient / "mr.nii.gz", "earlier_ct": small.patient / "ct.nii.gz"}
    *_, last, _ = ask(advance(small.cases, "mumap", method="dixon", inputs=inputs))
    sources, bone = read_image(last["images"]["sources"]).array, read_mask(last["images"]["bone"]).array
    assert (sources[bone] == 1).mean() > 0.8  # the rest is the rim of partial volume around it
    assert len(last["record"]["earlier_ct"]["sources"]) == 3
