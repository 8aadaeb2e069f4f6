import csv
import gc
import html
import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from chest_library import NAMES, QUICK, chest_library
from scipy import stats

from sapct.cli import main
from sapct.errors import InputError
from sapct.evaluation.scores import evaluate
from sapct.evaluation.tissues import ct_lungs
from sapct.files.images import read_image, read_mask, write_image
from sapct.library.manifest import ATLASES
from sapct.library.storage import Library
from sapct.report.study.csv_files import as_text
from sapct.settings import Settings
from sapct.storage.hashes import digest
from sapct.storage.stage_cache import StageCache
from sapct.study.comparison import compare
from sapct.study.curve import atlas_counts
from sapct.study.scores import Reference
from sapct.synthesis.methods import METHODS
from sapct.synthesis.warped import WarpedAtlas

CHEAP = ["gla", "mv", "three-class"]


@pytest.fixture(scope="module")
def chests(library):
    return chest_library(library)


@pytest.fixture(scope="module")
def study(chests, tmp_path_factory):
    """Its folder, its record, its progress, and how often each registration was computed."""
    out, made, told, result = tmp_path_factory.mktemp("study"), Counter(), [], StageCache.result

    def counted(store, name, key, compute):
        value, reused = result(store, name, key, compute)
        made[digest(key)] += name == "register" and not reused
        return value, reused

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StageCache, "result", counted)
        record = compare(chests, out, methods=[*CHEAP, "saa"], progress=lambda *step: told.append(step))
    return SimpleNamespace(out=out, stages=out / "stages", record=record, registrations=+made, progress=told)


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def scores(record):
    return [{method: one["scores"] for method, one in case["methods"].items()} for case in record["cases"]]


def overwrite_image(library, case, name, change):
    path = library / ATLASES / Library(library).entry(case).folder / f"{name}.nii.gz"
    image = read_image(path)
    write_image(image.like(change(image.array).astype(np.int16)), path)


def test_each_pair_is_registered_once_and_each_template_once(study):
    assert list(study.registrations.values()) == [1] * (4 * 3 + 4)


def test_the_scores_are_what_evaluate_gives_for_the_written_images(study):
    assert json.loads((study.out / "study.json").read_text()) == study.record
    case = study.record["cases"][1]
    ct, mask = read_image(study.out / case["images"]["ct"]), read_mask(study.out / case["images"]["mask"])
    for method, read, name in (("gla", read_image, "pseudo_ct"), ("mv", read_mask, "bone")):
        result = case["methods"][method]
        expected = evaluate(ct, read(study.out / result["images"][name]), mask, lungs=ct_lungs(ct, mask))
        for tissue, measures in expected.scores.items():
            assert {key: result["scores"][tissue][key] for key in measures} == pytest.approx(measures)
        errors = read_image(study.out / result["images"]["distance_error"])
        assert np.array_equal(errors.array, expected.distance_error.array)
    assert set(case["methods"]["three-class"]["images"]) == {"pseudo_ct", "bone"}
    assert -900 < case["lungs"]["mean_hu"] < -500


def test_the_summary_and_tests_are_those_of_the_rows_of_the_csv(study):
    table = rows(study.out / "cases.csv")
    gla, mv = ([float(row["bone.dice"]) for row in table if row["method"] == name] for name in ("gla", "mv"))
    assert len(gla) == 4 and min(gla) > 0.3
    summary = study.record["summary"]["bone.dice"]["gla"]
    assert (summary["mean"], summary["sd"]) == pytest.approx((np.mean(gla), np.std(gla, ddof=1)))
    assert f"{np.mean(gla):.3f} ± {np.std(gla, ddof=1):.3f}" in (study.out / "report.html").read_text("utf-8")
    tests = [row for row in rows(study.out / "tests.csv") if row["measure"] == "bone.dice"]
    assert (tests[0]["first"], tests[0]["second"], len(tests)) == ("gla", "mv", 6)
    assert float(tests[0]["p"]) == pytest.approx(stats.ttest_rel(gla, mv).pvalue)
    lowest = min(tests, key=lambda row: float(row["p"]))
    assert float(lowest["p_holm"]) == pytest.approx(6 * float(lowest["p"]))


def test_a_curve_starts_from_one_atlas_and_ends_at_the_methods_own_score(study):
    for case in study.record["cases"]:
        gla, mv = case["curves"]["gla"], case["curves"]["mv"]
        assert [point["atlases"] for point in mv] == [1, 2, 3]
        assert gla[0] == mv[0] != mv[1]
        assert mv[-1]["dice"] == case["methods"]["mv"]["scores"]["bone"]["dice"]
    assert atlas_counts(1) == [1]
    assert atlas_counts(99) == [1, 2, 3, 5, 9, 17, 33, 65, 99]


def test_names_stay_text_in_the_csv_and_the_page(study):
    written = [row["case"] for row in rows(study.out / "cases.csv") if row["method"] == "gla"]
    assert written == ["'007", "'<script>$\\x$</script>", "'=1+1", 'Müller, "J"']
    page = (study.out / "report.html").read_text("utf-8")
    assert "<script" not in page and all(name in html.unescape(page) for name in NAMES)
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 8


def test_only_names_that_a_spreadsheet_would_change_get_an_apostrophe():
    assert all(as_text(name) == f"'{name}" for name in ["+1", "-2", "@a", "\t=1", "1e5", "1-2", "TRUE", "Mar-1"])
    assert all(as_text(name) == name for name in ["STS_006", "pt-1", "Martin", "Émile", "bone.dice"])


def test_progress_only_rises_and_every_method_is_timed(study):
    for stage in ("register", "compare", "report"):
        done, totals = zip(*(step[1:] for step in study.progress if step[0] == stage), strict=True)
        assert list(done) == sorted(done) and {done[-1]} == set(totals)
    seconds = study.record["seconds"]
    assert seconds["gla"]["registration"] > 0 == seconds["three-class"]["registration"]
    assert seconds["saa"]["template"] > 0 and all(one["synthesis"] > 0 for one in seconds.values())


def test_no_method_sees_the_held_out_patients_ct(chests, study, tmp_path):
    spoilt = shutil.copytree(chests, tmp_path / "library")
    rng = np.random.default_rng(0)
    overwrite_image(spoilt, NAMES[0], "ct", lambda ct: rng.uniform(-1000, 1000, ct.shape))
    overwrite_image(spoilt, NAMES[0], "covered", lambda mask: mask * (rng.random(mask.shape) < 0.05))
    results = []
    for library, out in ((chests, tmp_path / "true"), (spoilt, tmp_path / "noise")):
        # Only the registrations are shared: a stored estimate would hide a leak.
        (out / "stages").mkdir(parents=True)
        for path in study.stages.glob("register-*"):
            shutil.copy(path, out / "stages")
        (case,) = compare(library, out, cases=NAMES[:1], curve=(), settings=QUICK)["cases"]
        assert list(case["methods"]) == list(METHODS)
        assert all(one["scores"] for one in case["methods"].values())
        files = (
            path for one in case["methods"].values() for role, path in one["images"].items() if "error" not in role
        )
        results.append((case["methods"]["gla"]["scores"], [digest(read_image(out / path)) for path in files]))
    assert results[0][0] != results[1][0]
    assert results[0][1] == results[1][1]


def test_a_killed_study_goes_on_where_it_was(chests, study, tmp_path):
    stages = tmp_path / "stages"
    shutil.copytree(study.stages, stages, ignore=lambda _, names: [n for n in names if not n.startswith("register")])
    command = ["compare", str(chests), "--out", str(tmp_path), "--methods", *CHEAP, "saa", "--progress", "json"]
    with subprocess.Popen([sys.executable, "-m", "sapct", *command], stdout=subprocess.PIPE, text=True) as process:
        next(event for event in map(json.loads, process.stdout) if event["stage"] == "compare" and event["done"] > 5)
        process.kill()
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("images/*/*/part.json")}
    assert len(finished) > 5 and not (tmp_path / "study.json").exists()
    assert main(command) == 0
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert scores(json.loads((tmp_path / "study.json").read_text())) == scores(study.record)


def test_a_patients_atlases_leave_memory_before_the_next_patient(chests, study, tmp_path):
    held = []

    def progress(stage, done, total):
        if stage == "compare":
            held.append(sum(type(one) is WarpedAtlas for one in gc.get_objects()))

    compare(chests, tmp_path, methods=["msp"], cases=NAMES[:2], stages=study.stages, progress=progress)
    assert len(held) == 3 and max(held) == held[0]


def test_another_study_replaces_the_results_only_when_told_to(chests, study, tmp_path):
    def run(case, **options):
        return compare(chests, tmp_path, methods=["three-class"], cases=[case], stages=study.stages, **options)

    earlier = tmp_path / run(NAMES[0])["cases"][0]["images"]["mr"]
    (own := tmp_path / "images" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds other results"):
        run(NAMES[1])
    assert earlier.exists()
    assert (tmp_path / run(NAMES[1], overwrite=True)["cases"][0]["images"]["mr"]).exists()
    assert own.exists() and not earlier.exists()


def test_a_method_that_fails_is_reported_and_the_others_keep_their_results(chests, tmp_path):
    spoilt = shutil.copytree(chests, tmp_path / "library")
    Library(spoilt).remove(NAMES[2:])
    strict = Settings().changed({"registration.lowest_similarity": 1})
    record = compare(spoilt, tmp_path / "out", methods=["gla", "three-class"], cases=NAMES[:1], settings=strict)
    assert [finding["kind"] for finding in record["findings"]] == ["failed"]
    assert [one["n"] for one in record["summary"]["body.mae_hu"].values()] == [0, 1]
    assert "gla has no result for 007" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_coverage_is_the_share_of_true_values_inside_the_interval(chests):
    atlases = Library(chests)
    reference = Reference(patient := atlases.patient(atlases.entries()[0]), Settings())
    bone, ct = reference.bone.array, patient.ct.array.astype(np.float32)
    estimate = SimpleNamespace(values=ct + np.where(bone, 170, 160), uncertainty=np.full(ct.shape, 100.0), findings=())
    measures = reference.score(estimate)[0]
    assert measures["bone"]["coverage_percent"] == 0
    assert measures["body"]["coverage_percent"] == pytest.approx(100 - 100 * bone.sum() / patient.covered.array.sum())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--methods", "glaa"], "the nearest is 'gla'"),
        (["--cases", "008"], "the nearest is '007'"),
        (["--curve", "saa"], "saa can have no curve"),
        (["--tune", "selection.window_mm=999"], "from 1 to 200"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(chests, tmp_path, capsys, options, message):
    assert main(["compare", str(chests), "--out", str(tmp_path / "out"), *options]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()
