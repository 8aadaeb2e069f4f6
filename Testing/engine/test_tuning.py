import shutil

import numpy as np
import pytest
from chest_library import NAMES, QUICK, chest_library

from sapct.cli import main
from sapct.files.images import write_image
from sapct.library.manifest import ATLASES
from sapct.library.storage import Library
from sapct.settings import Settings
from sapct.settings.text import read_settings
from sapct.study.comparison import compare
from sapct.study.tuning.command import tune
from sapct.study.tuning.search import choice
from sapct.study.tuning.sweeps import SWEEPS
from sapct.synthesis.methods import METHODS

WINDOW, LUNG_LEVEL = "selection.window_mm", "regression.lung_level_sigma"


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    return tmp_path_factory.mktemp("stages")


def test_the_window_is_swept_from_1_to_10_cm_and_every_sweep_changes_its_method():
    assert SWEEPS[WINDOW].candidates(Settings()) == [10, 20, 30, 40, 50, 60, 70, 80, 90, 100]
    for name, sweep in SWEEPS.items():
        assert name.partition(".")[0] in METHODS[sweep.method].sections
        assert len({Settings().changed({name: value}) for value in sweep.candidates(Settings())}) > 2


def test_the_best_mean_is_chosen_and_unseen_scores_each_patient_at_the_others_choice():
    scores = {"a": [0.9, 0.1], "b": [0.4, 0.5], "c": [0.4, 0.6]}
    highest = choice(scores, [1, 2], 2, highest=True)
    assert highest["chosen"] == 1 and highest["unseen"] == pytest.approx((0.1 + 0.4 + 0.4) / 3)
    assert choice(scores, [1, 2], 1, highest=False)["chosen"] == 2


def test_a_tie_or_no_score_keeps_the_present_value():
    assert choice({"a": [0.5, 0.5, 0.5]}, [1, 2, 4], 2, highest=True)["chosen"] == 2
    assert choice({}, [1, 2, 4], 2, highest=False)["chosen"] == 2


def test_the_file_holds_the_best_values_and_reproduces_their_score(library, stages, tmp_path):
    out, shared = tmp_path / "new" / "site.toml", {"cases": [NAMES[0]], "stages": stages}
    window, lung = tune(chest_library(library), out, sweeps={WINDOW: [10], LUNG_LEVEL: [2]}, settings=QUICK, **shared)[
        "sweeps"
    ]
    assert len(set(window["means"])) == len(set(lung["means"])) == 2
    best = {WINDOW: window["values"][np.argmax(window["means"])], LUNG_LEVEL: lung["values"][np.argmin(lung["means"])]}
    assert read_settings(out) == QUICK.changed(best)
    assert "data:image/png" in (tmp_path / "new" / "site.toml.html").read_text("utf-8")
    study = compare(chest_library(library), tmp_path / "study", methods=["sap"], settings=read_settings(out), **shared)
    assert study["summary"]["bone.dice"]["sap"]["mean"] == pytest.approx(max(window["means"]), abs=2e-3)


def test_tuning_inside_a_study_never_sees_the_held_out_patient(library, stages, tmp_path):
    small = Library(shutil.copytree(chest_library(library), tmp_path / "library"))
    small.remove(NAMES[3:])
    shared, sweeps = {"settings": QUICK, "stages": stages}, {WINDOW: [10]}
    (sweep,) = tune(small.folder, tmp_path / "site.toml", sweeps=sweeps, exclude=[NAMES[0]], **shared)["sweeps"]
    assert list(sweep["scores"]) == NAMES[1:3]
    trials = set(stages.glob("trial-*"))

    entry = small.entry(NAMES[0])
    ct = small.image(entry, "ct")
    write_image(ct.like(np.zeros_like(ct.array)), small.folder / ATLASES / entry.folder / "ct.nii.gz")
    study = compare(small.folder, tmp_path / "study", methods=["three-class"], cases=[entry.id], tune=sweeps, **shared)
    assert study["cases"][0]["tuned"] == {WINDOW: sweep["chosen"]}
    # Trials are stored by the content of all that they read, so none was new.
    assert set(stages.glob("trial-*")) == trials


def test_an_existing_file_and_an_unknown_sweep_are_refused(library, tmp_path, capsys):
    (out := tmp_path / "site.toml").write_text("mine")
    assert main(["tune", str(library), "--out", str(out)]) == 2
    assert "--overwrite" in capsys.readouterr().err and out.read_text() == "mine"
    assert main(["tune", str(library), "--out", str(tmp_path / "other.toml"), "--sweep", "window_mm"]) == 2
    assert WINDOW in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [out]
