"""The folder of a PET bias result, and the pooling of several patients' folders."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.files.images import write_image
from sapct.findings import Finding
from sapct.image import Image
from sapct.report.pet_report import pet_report
from sapct.report.study.csv_files import write_rows
from sapct.storage.destinations import Inputs
from sapct.storage.hashes import digest
from sapct.storage.results import results_folder
from sapct.version import __version__

RECORD, REPORT, TABLE, REFERENCE = "bias.json", "report.html", "bias.csv", "reference"
Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Result:
    rows: list[Record]
    findings: list[Finding]
    note: str
    """What was simulated, and what left out; empty for measured PETs."""
    maps: dict[str, Image]
    simulated_pets: dict[str, Image]


@contextmanager
def bias_folder(
    out: Path, fingerprint: str, methods: Sequence[str], overwrite: bool, inputs: Inputs = ()
) -> Iterator[Callable[[Result], Record]]:
    """Hold `out`, and yield the function that writes a result into it and returns its record."""
    images = [_image_name(kind, name) for kind in ("bias", "simulated") for name in (*methods, REFERENCE)]
    with results_folder(out, RECORD, {REPORT, TABLE, *images}, fingerprint, overwrite, inputs) as folder:

        def write(result: Result) -> Record:
            kinds = {"bias": result.maps, "simulated": result.simulated_pets}
            files = {_image_name(kind, name): image for kind, named in kinds.items() for name, image in named.items()}
            for name, image in files.items():
                write_image(image, folder / name)
            record: Record = {
                "version": __version__,
                "fingerprint": fingerprint,
                "simulated": bool(result.note),
                "note": result.note,
                "findings": [asdict(finding) for finding in result.findings],
                "files": list(files),
                "rows": [{"case": out.resolve().name} | row for row in result.rows],
            }
            write_rows([row | {"simulated": record["simulated"]} for row in record["rows"]], folder / TABLE)
            (folder / REPORT).write_text(pet_report(record, result.maps), encoding="utf-8")
            (folder / RECORD).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
            return record

        yield write


def pool_pet_bias(results: Iterable[Path | str], out: Path | str, *, overwrite: bool = False) -> Record:
    """Pool several patients' PET bias into the SAP paper's tables. Regions and methods are matched by name.

    Args:
        results: Folders that `measure_pet_bias` or `simulate_pet_bias` wrote, one for each patient.
        out: The folder for the pooled `bias.json`, `bias.csv` and `report.html`.
        overwrite: Whether to replace other results in `out`.

    Returns:
        The content of `bias.json`, whose `rows` are those of all patients.

    Raises:
        InputError: A folder holds no result, a pooled one or the same as another; the results were not measured or
            simulated alike; or `out` holds other results.

    Example:
        >>> pet = "patient/pet.nii.gz"
        >>> _ = sapct.measure_pet_bias("patient/ct.nii.gz", pet, {"same": pet}, "first")
        >>> {row["case"] for row in sapct.pool_pet_bias(["first"], "pooled")["rows"]}
        {'first'}
    """
    records: dict[str, Record] = {}
    for folder in map(Path, results):
        record = _read_record(folder)
        if not record["files"] or (Path(out).exists() and folder.samefile(out)):
            raise InputError(f"{folder} cannot be pooled: it is, or is to be, a pooled result")
        for other, known in records.items():
            if known["fingerprint"] == record["fingerprint"]:
                raise InputError(f"{folder} holds the same result as {other}; a patient may count only once")
            if known["note"] != record["note"]:
                raise InputError(f"{folder} and {other} cannot be pooled: they were not simulated, or measured, alike")
        records[str(folder)] = record
    if not records:
        raise InputError("there is no result to pool")
    # Folders such as patient-1/bias and patient-2/bias are told apart by their whole paths.
    short = len({Path(path).name for path in records}) == len(records)
    cases = {Path(path).name if short else path: record for path, record in records.items()}
    rows = [row | {"case": case} for case, record in cases.items() for row in record["rows"]]
    findings = [
        Finding(one["kind"], f"{case}: {one['message']}")
        for case, record in cases.items()
        for one in record["findings"]
    ]
    with bias_folder(Path(out), digest(cases), [], overwrite) as write:
        return write(Result(rows, findings, record["note"], {}, {}))


def _image_name(kind: str, method: str) -> str:
    return f"{kind}-{method}.nii.gz"


def _read_record(folder: Path) -> Record:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        return {key: record[key] for key in ("fingerprint", "note", "findings", "files", "rows")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} holds no result of `sapct pet-bias`: {RECORD} is missing or damaged") from error
