"""Settings as text: TOML files, command-line assignments and the reference page."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sapct.errors import InputError
from sapct.files.tables import keyword, number, read_text
from sapct.settings import Settings
from sapct.settings.schema import Spec

_SWITCHES = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def read_settings(path: Path, base: Settings | None = None) -> Settings:
    """`base`, or the defaults, with the values that a TOML file gives. Values need no quotes."""
    text = read_text(Path(path))
    try:
        return _with_typed(base or Settings(), _assignments(text))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def assign(settings: Settings, assignment: str) -> Settings:
    """Apply one `section.name=value`."""
    name, _, text = assignment.partition("=")
    return _with_typed(settings, [(name, text)])


def _assignments(text: str) -> list[tuple[str, str]]:
    """The names and values in TOML or, as people type it, in INI. A setting's own type decides what a value means."""
    with suppress(tomllib.TOMLDecodeError):
        return list(_flattened(tomllib.loads(text)))
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_file(["[ ]", *(line.partition("#")[0].strip() for line in text.split("\n"))])
    except configparser.Error as error:
        line = (error.errors[0][0] if isinstance(error, configparser.ParsingError) else error.args[-1]) - 1
        raise InputError(f"line {line} is no new section or setting; `sapct settings` prints a valid file") from error
    return [(f"{title}.{name}".lstrip(" ."), value) for title in parser for name, value in parser[title].items()]


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in table.items():
        yield from _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, str(value))]


def _with_typed(settings: Settings, given: list[tuple[str, str]]) -> Settings:
    specs, values = settings.specs(), {}
    for typed, value in given:
        name = ".".join(map(keyword, typed.replace('"', "").split(".")))
        meant = [full for full in specs if name in (full, full.partition(".")[2])] or [name]
        if len(meant) > 1:
            raise InputError(f"{typed!r} needs its section: it may be {' or '.join(meant)}")
        if (name := meant[0]) in values:
            raise InputError(f"the setting {name} is given twice")
        values[name] = _value(name, value, specs[name]) if name in specs else value
    return settings.changed(values)


def _value(name: str, typed: str, spec: Spec) -> Any:
    """Convert text to the setting's type.

    Text that does not convert is returned unchanged, for the setting to refuse.
    """
    text = typed.strip().strip("\"'“”‘’").strip().lower()
    if isinstance(spec.default, bool):
        return _SWITCHES.get(text, typed)
    if isinstance(spec.default, str):
        return text
    text = text.removesuffix(spec.unit.lower()).strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"{name} = {typed} is ambiguous: write {text.replace(',', '')} or {text.replace(',', '.')}")
    try:
        value = number(text)
    except ValueError:
        return typed
    return int(value) if value.is_integer() else value


def to_toml(settings: Settings) -> str:
    lines = []
    for title, section in settings.sections().items():
        lines += [f"# {section.__doc__}", f"[{title}]"]
        for name, spec in section.specs().items():
            lines.append(f"{name} = {json.dumps(getattr(section, name))}  # {spec.help}")
        lines.append("")
    return "\n".join(lines)


def reference_page() -> str:
    lines = [
        "# Settings",
        "",
        "`sapct settings --markdown` prints this page. To set them, see [the command line](usage.md#sapct-run).",
    ]
    for title, section in Settings().sections().items():
        lines += [
            "",
            f"## {title}",
            "",
            str(section.__doc__),
            "",
            "| Name | Default | Allowed | Meaning |",
            "|---" * 4 + "|",
        ]
        for name, spec in section.specs().items():
            default = f"{json.dumps(spec.default)} {spec.unit}".strip()
            lines.append(f"| `{name}` | {default} | {spec.allowed} | {spec.help} |")
    return "\n".join(lines) + "\n"
