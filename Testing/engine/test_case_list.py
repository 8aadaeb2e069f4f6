import unicodedata

import pytest

from sapct.errors import InputError
from sapct.files.cases.case import CaseFiles
from sapct.files.cases.folders import find_cases

CLEAN = "id,mr,ct,water\n007,a/mr.nii,a/ct.nii,a/w.nii\nZoë,Zoë b/mr.nii,Zoë b/ct.nii,\n"


def listed(folder, text, encoding="utf-8"):
    for name in ("a/mr.nii", "a/ct.nii", "a/w.nii", "Zoë b/mr.nii", "Zoë b/ct.nii"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    (folder / "Cases.CSV").write_bytes(text.encode(encoding))
    return find_cases(folder / "Cases.CSV")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n") + ";;;\r\n",
        CLEAN.replace(",", "\t").replace("/", "\\"),
        "sep=,\nOur patients,,,\n\n" + CLEAN.replace(",", " , "),
        CLEAN.replace("id,mr,ct,water", "Patient ID,In-phase,CT path,WATER,Notes").replace(",\n", ",n/a,thin\n"),
        CLEAN.replace("a/mr.nii", '"""a/mr.nii"""'),
        unicodedata.normalize("NFD", CLEAN),
    ],
    ids=["clean", "semicolons", "tabs and backslashes", "titles", "other headings", "copied as path", "decomposed"],
)
def test_a_list_as_a_spreadsheet_saves_it_gives_the_same_cases(tmp_path, text):
    assert listed(tmp_path, text) == [
        CaseFiles("007", tmp_path / "a/mr.nii", tmp_path / "a/ct.nii", water=tmp_path / "a/w.nii"),
        CaseFiles("Zoë", tmp_path / "Zoë b/mr.nii", tmp_path / "Zoë b/ct.nii"),
    ]


def test_without_ids_cases_are_named_after_their_folders(tmp_path):
    assert [case.id for case in listed(tmp_path, "ct,mr\na/ct.nii,a/mr.nii")] == ["a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("a/ct.nii", ""), "line 2, has no ct"),
        (CLEAN.replace("b/ct", "b/cd"), r"line 3: .*cd\.nii does not exist"),
        (CLEAN.replace("Zoë,", "007,"), "2 cases named '007'"),
        (CLEAN.replace("water", "mri"), "two columns for mr"),
        (CLEAN.replace("w.nii", "w,1.nii"), "line 2, has more cells"),
        (CLEAN.partition("\n")[2], "needs a header"),
        ("mr,ct\n" + "x,y\n" * 1001, "1,001 patients; the limit"),
    ],
    ids=range(7),
)
def test_a_list_that_is_unclear_is_named_with_its_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"Cases.CSV.*{cause}"):
        listed(tmp_path, text)


@pytest.mark.parametrize(
    ("start", "encoding"), [("", "cp1252"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("\ufeff", "utf-8")]
)
def test_a_list_in_any_encoding_of_excel_or_notepad_gives_the_same_cases(tmp_path, start, encoding):
    assert listed(tmp_path, start + CLEAN.replace("\n", "\r\n"), encoding) == listed(tmp_path, CLEAN)


def test_a_row_of_totals_is_no_case(tmp_path):
    assert listed(tmp_path, CLEAN.rstrip() + "\nTotal,2,2\n") == listed(tmp_path, CLEAN)
