"""A study's `paper` folder: figures as SVG and PNG, tables as CSV and LaTeX, captions and a methods paragraph."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sapct.report.study.csv_files import write_rows
from sapct.report.study.exhibits import NAMES, Exhibit, patient_count
from sapct.report.study.methods_text import methods_paragraph, references
from sapct.report.study.tables import TABLES, against_the_best, filled_tables, interval, lesion_rows, number, p_value

Study = Mapping[str, Any]

_PRINT_DPI = 300
_TABLE_NAMES = (*(table.name for table in TABLES), "tests", "lesions")
PAPER_FILES = (
    *(f"paper/{name}.{extension}" for name in NAMES for extension in ("svg", "png")),
    *(f"paper/table-{name}.{extension}" for name in _TABLE_NAMES for extension in ("csv", "tex")),
    *("paper/captions.txt", "paper/methods.txt"),
)
_NO_WIDER_THAN_THE_PAGE = r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
    | {"<": "$<$", ">": "$>$", "±": r"$\pm$", "μ": r"$\mu$", "−": "$-$", "⁻": "$^{-", "¹": "1}$"}
)


class _Sheet(NamedTuple):
    name: str
    caption: str
    printed: list[dict[str, str]]
    values: list[dict[str, Any]]
    """The same as plain numbers, for the CSV file."""


def write_paper(study: Study, shown: Mapping[str, Exhibit], out: Path) -> None:
    from matplotlib import rc_context

    (folder := out / "paper").mkdir()
    captions = {name: one.caption for name, one in shown.items()}
    # The text stays text, for a journal's own font; a fixed salt gives the same file each time.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "sapct"}):
        for name, (figure, _) in shown.items():
            figure.savefig(folder / f"{name}.svg", dpi=_PRINT_DPI, metadata={"Date": None})
            figure.savefig(folder / f"{name}.png", dpi=_PRINT_DPI, pil_kwargs={"compress_level": 3})
    for sheet in _sheets(study):
        captions[f"table-{sheet.name}"] = sheet.caption
        write_rows(sheet.values, folder / f"table-{sheet.name}.csv")
        (folder / f"table-{sheet.name}.tex").write_text(_latex(sheet), encoding="utf-8")
    (folder / "captions.txt").write_text("".join(f"{name}\n{text}\n\n" for name, text in captions.items()), "utf-8")
    (folder / "methods.txt").write_text("\n\n".join([methods_paragraph(study), *references(study)]) + "\n", "utf-8")


def _sheets(study: Study) -> Iterator[_Sheet]:
    patients = patient_count(study)
    for table, rows in filled_tables(study):
        caption = f"{table.title}: mean ± SD (95 % confidence interval of the mean) of {patients}. {table.note}"
        headings, summaries = [one.heading for one in table.columns], study["summary"]
        printed = [
            {"Method": method}
            | {name: f"{one.mean}\n{one.interval}" for name, one in zip(headings, cells, strict=True)}
            for method, cells in rows.items()
        ]
        values = [
            {"method": method, "measure": column.heading}
            | {key: summaries[column.measure][method][key] for key in ("n", "mean", "sd", "ci_low", "ci_high")}
            for method in rows
            for column in table.columns
        ]
        yield _Sheet(table.name, caption, printed, values)
    if tests := [(test, row) for test in against_the_best(study) for row in test["rows"]]:
        caption = (
            f"Each method minus the one with the best mean, in {patients}: the mean difference (95 % confidence "
            "interval), and the p-values of two-sided paired t-tests and Wilcoxon signed-rank tests, Holm-adjusted "
            "over all pairs of methods for each measure."
        )
        keys = "n", "difference", "ci_low", "ci_high", "p", "p_holm", "wilcoxon_p", "wilcoxon_p_holm"
        values = [
            {"measure": t["title"], "method": r["other"], "minus": t["best"]} | {k: r[k] for k in keys}
            for t, r in tests
        ]
        printed = [
            {
                "Measure": test["title"],
                "Methods": f"{row['other']} − {test['best']}",
                "Difference": f"{number(row['difference'], test['decimals'])} {interval(row, test['decimals'])}",
                "p, t-test": p_value(row["p_holm"]),
                "p, Wilcoxon": p_value(row["wilcoxon_p_holm"]),
            }
            for test, row in tests
        ]
        yield _Sheet("tests", caption, printed, values)
    if lesions := lesion_rows(study):
        caption = (
            "Each lesion's volume, its mean standardised uptake value (SUV) in a simulated PET reconstruction with the "
            "CT's attenuation map, and the relative error of that mean with each method's map, in %."
        )
        decimals = {"Patient": 0, "SUV": 2}
        printed = [
            {k: v if isinstance(v, str) else number(v, decimals.get(k, 1)) for k, v in r.items()} for r in lesions
        ]
        yield _Sheet("lesions", caption, printed, lesions)


def _latex(sheet: _Sheet) -> str:
    """It needs the packages booktabs and graphicx. A cell's second line goes into a row of its own."""

    def row(cells: Any) -> str:
        return "    " + " & ".join(f"{{{cell.translate(_LATEX)}}}" for cell in cells) + r" \\"

    lines = [r"\begin{table*}", r"  \centering\scriptsize", rf"  \caption{{{sheet.caption.strip().translate(_LATEX)}}}"]
    lines += [rf"  \label{{tab:{sheet.name}}}", _NO_WIDER_THAN_THE_PAGE]
    lines += [rf"  \begin{{tabular}}{{l{'r' * (len(sheet.printed[0]) - 1)}}}"]
    lines += [r"    \toprule", row(sheet.printed[0]), r"    \midrule"]
    for cells in sheet.printed:
        upper, _, lower = zip(*(cell.partition("\n") for cell in cells.values()), strict=True)
        lines += [row(upper), *([row(lower)] if any(lower) else [])]
    return "\n".join([*lines, r"    \bottomrule", r"  \end{tabular}}", r"\end{table*}", ""])
