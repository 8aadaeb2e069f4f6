"""A results folder that never mixes two runs, and replaces another run's results only on request."""

import json
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.storage.atomic import WRITTEN
from sapct.storage.hashes import file_hash
from sapct.storage.locks import writing_to


@contextmanager
def results_folder(
    out: Path, record_name: str, names: Collection[str], fingerprint: str, overwrite: bool
) -> Iterator[Path]:
    """Hold `out` for one run. What the block writes into the folder it is given appears in `out` together.

    `names` are all the files that such a run may write beside `record_name`, also as `subfolder/name`;
    `fingerprint` is of the request.
    Without `overwrite`, only the same request may replace results, and only those that nobody has changed since.
    """
    with writing_to(out):
        before = _written(out)
        other = str(before.get("record", record_name))
        if other != record_name and (out / other).exists():
            raise InputError(f"{out} holds the results of another command ({other}); choose another folder")
        earlier = [name for name in (*names, record_name) if (out / name).exists()]
        for name in [] if overwrite else earlier:
            if before.get("fingerprint") != fingerprint:
                raise InputError(f"{out} holds other results ({name}); choose another folder, or use --overwrite")
            if before.get(name) != file_hash(out / name):
                raise InputError(f"{out / name} was changed after it was written; move it away, or use --overwrite")
        for abandoned in out.glob(".unfinished-*"):
            shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out) as temporary:
            folder = Path(temporary)
            yield folder
            files = sorted(path for path in folder.rglob("*") if path.is_file())
            hashes = {path.relative_to(folder).as_posix(): file_hash(path) for path in files}
            written = {"record": record_name, "fingerprint": fingerprint, **hashes}
            (folder / WRITTEN).write_text(json.dumps(written), encoding="utf-8")
            for name in earlier:
                (out / name).unlink()
            # The list first: whatever is there after a kill is then known to be this request's.
            for name in (WRITTEN, *hashes):
                (out / name).parent.mkdir(exist_ok=True)
                (folder / name).replace(out / name)
            for subfolder in {(out / name).parent for name in earlier} - {out}:
                with suppress(OSError):
                    subfolder.rmdir()


def _written(out: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((out / WRITTEN).read_bytes()))
    return {}
