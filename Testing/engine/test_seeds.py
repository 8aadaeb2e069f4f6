import json

import pytest

from sapct.errors import InputError
from sapct.files.seeds import read_seeds

FCSV = """# Markups fiducial file version = 5.8
# CoordinateSystem = {}
# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID
1,10.5,-20,30,0,0,0,1,1,1,0,"right, upper",,,2,0
2,0,0,0,0,0,0,1,1,1,0,not placed,,,0,0
3,-1,2,3,0,0,0,1,1,1,0,left,,
"""


def markups(**fields):
    points = [{"position": [10.5, -20, 30]}, {"position": "", "positionStatus": "undefined"}]
    return json.dumps({"markups": [{"type": "Fiducial", "controlPoints": points, **fields}]})


def seeds(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_seeds(tmp_path / name)


@pytest.mark.parametrize(("system", "sign"), [("LPS", 1), ("1", 1), ("RAS", -1), ("0", -1), ("ras,,,", -1)])
def test_the_placed_points_of_an_fcsv_file_come_in_lps(tmp_path, system, sign):
    assert seeds(tmp_path, "a.fcsv", FCSV.format(system)) == [(sign * 10.5, sign * -20, 30), (-sign, sign * 2, 3)]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = FCSV.format("LPS")
    assert seeds(tmp_path, "B.FCSV", "\ufeff" + text.replace("\n", "\r\n") + ",,,\r\n") == seeds(
        tmp_path, "a.fcsv", text
    )


@pytest.mark.parametrize(
    ("fields", "point"),
    [
        ({}, (10.5, -20, 30)),
        ({"coordinateSystem": "RAS", "coordinateUnits": "mm"}, (-10.5, 20, 30)),
        ({"coordinateUnits": ["um", "UCUM", "micrometer"]}, (0.0105, -0.02, 0.03)),
    ],
)
def test_the_placed_points_of_a_json_file_come_in_lps_millimetres(tmp_path, fields, point):
    assert seeds(tmp_path, "a.mrk.json", markups(**fields)) == [pytest.approx(point)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.fcsv", FCSV.format("2"), "neither LPS nor RAS"),
        ("a.fcsv", "1,1,2,3", "CoordinateSystem"),
        ("a.fcsv", FCSV.format("LPS").replace("10.5", "nan"), "line 4 needs three numbers"),
        ("a.mrk.json", markups(coordinateUnits="in"), "unit 'in'"),
        ("a.mrk.json", markups(controlPoints=[{"position": [1, 2]}]), "point 1 needs three numbers"),
        ("a.mrk.json", markups(controlPoints=[]), "no placed points"),
        ("a.mrk.json", markups()[:30], "not valid JSON"),
        ("a.mrk.json", "[1]", "markups"),
        ("a.xlsx", "1 2 3", "must end in"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        seeds(tmp_path, name, text)


def test_an_fcsv_file_that_a_spreadsheet_saved_with_decimal_commas_reads_the_same(tmp_path):
    text = FCSV.format("RAS")
    assert seeds(tmp_path, "b.fcsv", text.replace(",", ";").replace(".5", ",5")) == seeds(tmp_path, "a.fcsv", text)


@pytest.mark.parametrize(("columns", "point"), [("l,p,s", (10.5, -20, 30)), ("R,A,S", (-10.5, 20, 30))])
def test_the_columns_of_a_table_give_its_coordinate_system(tmp_path, columns, point):
    assert seeds(tmp_path, "a.csv", f"label,{columns},defined\na,10.5,-20,30,1\nb,0,0,0,0\n") == [point]


def test_a_table_of_x_y_z_is_ambiguous(tmp_path):
    with pytest.raises(InputError, match="l, p, s or r, a, s"):
        seeds(tmp_path, "a.csv", "x,y,z\n1,2,3\n")


def test_a_key_in_another_letter_case_does_not_mirror_the_points(tmp_path):
    assert seeds(tmp_path, "a.mrk.json", markups(CoordinateSystem="ras")) == [(-10.5, 20, 30)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_short_table_in_unicode_keeps_its_minus_sign(tmp_path, encoding):
    (tmp_path / "seeds.txt").write_text("label,l,p,s\nLünge,−60.5,12.25,300.5\nB,70.5,−8.5,310.25\n", encoding)
    assert read_seeds(tmp_path / "seeds.txt") == [(-60.5, 12.25, 300.5), (70.5, -8.5, 310.25)]


@pytest.mark.parametrize(
    "last", ["Total,10,3.5,610", "Total:,,,610", "Average,5,1.75,305", ",10,3.5,610", "合計,10,3.5,610"]
)
def test_a_row_of_totals_is_no_seed(tmp_path, last):
    (tmp_path / "seeds.csv").write_text(f"label,l,p,s\nA,-60,12,300\nB,70,-8.5,310\n{last}\n", "utf-8")
    assert read_seeds(tmp_path / "seeds.csv") == [(-60, 12, 300), (70, -8.5, 310)]
