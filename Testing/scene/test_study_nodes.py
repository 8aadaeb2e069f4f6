"""A study as tables, plots, error maps and verdicts."""

import csv
import json
import math

import numpy as np
import pytest
from nodes import LEFT_HANDED, OBLIQUE, PEAK, ball, blob
from vtk.util.numpy_support import vtk_to_numpy

from AtlasBoneCompareLib.scene.case import CaseNodes
from AtlasBoneCompareLib.scene.errors import errorSurface
from AtlasBoneCompareLib.scene.state import State
from AtlasBoneCompareLib.scene.study import Study
from AtlasBoneCompareLib.scene.tables import chartByAtlases, chartByMethod, metricsTable
from sapct.errors import InputError
from sapct.report.study.tables import TABLES
from SAPPseudoCTLib.scene.peaks import peaks
from SAPPseudoCTLib.scene.voxels import Voxels


def write_study(folder, key="0123"):
    """Two patients and two methods in the documented layout; `mv` failed."""
    cases = []
    for number, case in enumerate(("=1+1", "b")):
        (folder / f"{key}{number}").mkdir(parents=True)
        ct, bone = f"{key}{number}/ct.nii", f"{key}{number}/bone.nii"
        blob().write(folder / ct)
        ball().write(folder / bone)
        made = {"scores": {"bone": {"dice": 0.71234}}, "images": {"pseudo_ct": ct, "distance_error": ct}}
        methods = {"gla": made, "mv": {"scores": {}, "images": {}}}
        cases.append({"id": case, "images": {"ct": ct, "bone": bone}, "methods": methods})
    record = {
        "fingerprint": key,
        "methods": ["gla", "mv"],
        "cases": cases,
        "summary": {"bone.dice": {"gla": {"mean": 0.7}, "mv": {"mean": None}}},
        "curves": {"gla": [{"atlases": 1, "dice": {"mean": 0.5}}, {"atlases": 2, "dice": {"mean": 0.6}}]},
    }
    (folder / "study.json").write_text(json.dumps(record))
    (folder / "report.html").write_text("report")


@pytest.fixture
def compared(scene, tmp_path):
    state = State(scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode"))
    write_study(tmp_path / "study")
    state.folder = tmp_path / "study"
    return state


def test_the_table_has_a_row_for_each_patient_and_method(compared):
    compared.study().review("=1+1", "gla", "rejected", "ribs")
    table = metricsTable(compared, TABLES[0]).GetTable()
    rows = [
        [table.GetValueByName(row, name).ToString() for name in ("Patient", "Method", "Verdict")] for row in range(4)
    ]
    assert rows == [["=1+1", "gla", "rejected"], ["=1+1", "mv", ""], ["b", "gla", ""], ["b", "mv", ""]]
    dice = vtk_to_numpy(table.GetColumnByName("Dice"))
    assert dice[0] == 0.712
    assert math.isnan(dice[1])


def test_the_plots_hold_the_studys_means(compared):
    def plotted(chart):
        series = [chart.GetNthPlotSeriesNode(n) for n in range(chart.GetNumberOfPlotSeriesNodes())]
        return {one.GetName(): vtk_to_numpy(one.GetTableNode().GetTable().GetColumn(1)).tolist() for one in series}

    assert plotted(chartByMethod(compared, TABLES[0], TABLES[0].columns[0])) == {"gla": [0.7]}
    assert plotted(chartByAtlases(compared, "dice")) == {"gla": [0.5, 0.6]}


def test_verdicts_are_saved_with_the_results_and_stay_text(compared, tmp_path):
    compared.study().review("=1+1", "gla", "accepted", "=SUM(A1)")
    Study(tmp_path / "study").export(tmp_path / "out")
    with (tmp_path / "out" / "review.csv").open(encoding="utf-8-sig") as stream:
        assert list(csv.reader(stream))[1] == ["'=1+1", "gla", "accepted", "'=SUM(A1)"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["report.html", "review.csv"]
    with pytest.raises(InputError, match="already"):
        compared.study().export(tmp_path / "out")


def test_a_verdict_does_not_carry_over_to_other_results(compared, tmp_path):
    compared.study().review("=1+1", "gla", "accepted", "")
    write_study(tmp_path / "study", key="4567")
    assert Study(tmp_path / "study").reviews()["=1+1", "gla"]["verdict"] == ""


def test_only_one_patient_is_in_the_scene(compared):
    for case in ("=1+1", "b"):
        nodes = CaseNodes(compared, case, "gla")
        assert nodes.prediction("gla")
        assert nodes.surface("vtkMRMLViewNode1").GetDisplayNode().GetScalarRange() == (0, 10)
        assert not nodes.prediction("mv")
    names = [volume.GetName() for volume in compared.scene.GetNodesByClass("vtkMRMLScalarVolumeNode")]
    assert sorted(names) == ["b gla distance error", "b gla pseudo-CT"]
    assert not CaseNodes(compared, "b", "mv").surface("vtkMRMLViewNode1")


def test_the_next_largest_error_is_somewhere_else():
    errors = Voxels(np.zeros((20, 24, 28), np.float32), OBLIQUE)
    errors.array[2, 2, 2], errors.array[2, 2, 3], errors.array[18, 20, 25] = 9, 8, 4
    assert list(peaks(errors)) == [
        (9, pytest.approx((OBLIQUE @ (2, 2, 2, 1))[:3])),
        (4, pytest.approx((OBLIQUE @ (25, 20, 18, 1))[:3])),
    ]


@pytest.mark.parametrize("matrix", [OBLIQUE, LEFT_HANDED])
def test_the_surface_lies_on_the_bone_and_has_its_errors(matrix):
    bone = ball(matrix=matrix)
    surface = errorSurface(bone, Voxels(bone.array * np.float32(6), matrix))
    outward = vtk_to_numpy(surface.GetPoints().GetData()) - bone.ras(PEAK)
    assert outward.mean(axis=0) == pytest.approx(0, abs=0.1)
    assert set(vtk_to_numpy(surface.GetPointData().GetScalars())) == {6}
    assert ((vtk_to_numpy(surface.GetPointData().GetNormals()) * outward).sum(axis=1) > 0).all()
