"""A results folder that never mixes two runs, and replaces nothing but results."""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.storage.atomic import WRITTEN
from sapct.storage.destinations import Inputs, check_not_input, check_outside_library
from sapct.storage.hashes import file_hash
from sapct.storage.locks import writing_to

_UNFINISHED = ".unfinished-"


@contextmanager
def results_folder(
    out: Path,
    record_name: str,
    names: Collection[str],
    fingerprint: str,
    overwrite: bool,
    inputs: Inputs = (),
    listing: str = WRITTEN,
) -> Iterator[Path]:
    """Hold `out` for one run. What the block writes into the folder it is given appears in `out` together.

    Without `overwrite`, only the same request may replace results, and only those that nobody has changed since.
    One of `inputs`, or a file that no run wrote, is never replaced or deleted.

    Args:
        out: The results folder.
        record_name: The file that tells which command's results these are.
        names: All other files that such a run may write, also as `subfolder/name`.
        fingerprint: A hash of the request.
        overwrite: Whether to replace the results of another request, or edited ones.
        inputs: The files that the run reads.
        listing: The file that lists what was written. With one of its own, a command can share another's folder.
    """
    inputs = list(inputs)

    def replaceable() -> list[Path]:
        hashes = _listed(out / listing)
        other, request = str(hashes.pop("record", record_name)), hashes.pop("fingerprint", None)
        if other != record_name and (out / other).exists():
            raise InputError(f"{out} holds the results of another command ({other}); choose another folder")
        earlier = [name for name in dict.fromkeys((*names, record_name, *hashes)) if os.path.lexists(out / name)]
        for name in earlier:
            check_not_input(out / name, inputs)
            if name not in hashes or not _is_plain_file(out, name):
                raise InputError(
                    f"{out / name} is no result of an earlier run, and would be lost; "
                    "move it away, or choose another folder"
                )
        for name in [] if overwrite else earlier:
            if request != fingerprint:
                raise InputError(f"{out} holds other results ({name}); choose another folder, or use --overwrite")
            if hashes[name] != file_hash(out / name):
                raise InputError(f"{out / name} was changed after it was written; move it away, or use --overwrite")
        return [out / name for name in earlier]

    for place in {out, *((out / name).parent for name in names)}:
        check_outside_library(place)
    with writing_to(out):
        replaceable()
        for abandoned in out.glob(f"{_UNFINISHED}{'[a-z0-9_]' * 8}"):
            shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=out) as temporary:
            folder = Path(temporary)
            yield folder
            files = sorted(path for path in folder.rglob("*") if path.is_file())
            hashes = {path.relative_to(folder).as_posix(): file_hash(path) for path in files}
            written = {"record": record_name, "fingerprint": fingerprint, **hashes}
            (folder / listing).write_text(json.dumps(written), encoding="utf-8")
            # Checked again, since the user may have saved a file there meanwhile.
            earlier = replaceable()
            for name in hashes:
                (out / name).parent.mkdir(exist_ok=True)
            for path in earlier:
                path.unlink()
            # The list first: whatever is there after a kill is then known to be this request's.
            for name in (listing, *hashes):
                (folder / name).replace(out / name)
            for subfolder in {path.parent for path in earlier} - {out}:
                with suppress(OSError):
                    subfolder.rmdir()


def is_intact(out: Path) -> bool:
    """Whether a command finished writing its results there, and none has been changed or removed since."""
    hashes = {name: value for name, value in _listed(out / WRITTEN).items() if name not in ("record", "fingerprint")}
    return bool(hashes) and all(_is_plain_file(out, name) and file_hash(out / name) == hashes[name] for name in hashes)


def _is_plain_file(out: Path, name: str) -> bool:
    """Whether it is a file in `out` itself, and not one that a link or a damaged list leads to."""
    inside = Path(os.path.realpath((out / name).parent)).is_relative_to(os.path.realpath(out))
    return inside and (out / name).is_file()


def _listed(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}
