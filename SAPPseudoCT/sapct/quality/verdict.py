"""The verdict of a run, which follows from its findings alone. This module needs only the standard library."""

from collections.abc import Iterable, Mapping
from typing import Any

from sapct.findings import KINDS, PARTS, Finding, Kind

_GRADES = {"note": "pass", "check": "check", "fail": "fail"}
_RANKS = list(_GRADES)


def verdict_of(findings: Iterable[Finding]) -> dict[str, Any]:
    """`pass`, `check` or `fail` for each part and overall, by the gravest finding, and the `reasons`, gravest first.

    Example:
        >>> verdict_of([Finding("one-lung", "Only one lung.")])
        {'overall': 'check', 'body': 'pass', 'lungs': 'check', 'bone': 'pass', 'reasons': ['Only one lung.']}
    """
    graded = sorted(((KINDS[one.kind], one.message) for one in findings), key=lambda pair: -rank(pair[0]))
    parts: dict[str, str] = {part: _grade(kind for kind, _ in graded if kind.part == part) for part in PARTS}
    reasons = [message for kind, message in graded if rank(kind)]
    return {"overall": _grade(kind for kind, _ in graded), **parts, "reasons": reasons}


def failures(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if KINDS[finding.kind].severity == "fail"]


def summary(verdict: Mapping[str, Any]) -> str:
    """The verdict in one line."""
    return f"Verdict: {verdict['overall'].upper()} ({', '.join(f'{part} {verdict[part]}' for part in PARTS)})"


def rank(kind: Kind) -> int:
    """0 for a note; higher is graver."""
    return _RANKS.index(kind.severity)


def _grade(kinds: Iterable[Kind]) -> str:
    return _GRADES[_RANKS[max(map(rank, kinds), default=0)]]
