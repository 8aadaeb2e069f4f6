"""What the charts of a study and of a tuning share."""

import io
from typing import Any

from sapct.report.sheet import DPI

WIDTH = 10.0
"""The width of a page, in inches."""


def chart(rows: int, columns: int, height: float, **options: Any) -> tuple[Any, Any]:
    """A figure as wide as the page, and its axes as [row, column]."""
    from matplotlib.figure import Figure

    figure = Figure((WIDTH, height), DPI, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for one in axes.flat:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def png(figure: Any) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return stream.getvalue()
