"""Dialogs and widget helpers. Names and paths are always shown as plain text."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer

UI = Path(__file__).parents[1] / "Resources" / "UI"


def loadPanel(path: Path, parent: qt.QWidget) -> Any:
    """Add a Designer file to `parent`, and return its widgets as attributes."""
    panel = slicer.util.loadUI(str(path))
    panel.setMRMLScene(slicer.mrmlScene)
    parent.layout().addWidget(panel)
    return slicer.util.childWidgetVariables(panel)


def confirmed(question: str) -> bool:
    return slicer.util.confirmOkCancelDisplay(question, "SAPPseudoCT", textFormat=qt.Qt.PlainText)


def askFolder(title: str, start: str = "") -> str:
    return qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title, start)


def openInBrowser(path: Path) -> None:
    if not qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path))):
        raise OSError(f"No web browser could be started for {path}")


def quietly(widget: qt.QWidget, change: Callable[..., object], *arguments: object) -> None:
    """Change a widget with its signals blocked, so that it is not taken for a user's edit."""
    blocked = widget.blockSignals(True)
    change(*arguments)
    widget.blockSignals(blocked)


def fixHeight(widget: qt.QWidget, pixels: int) -> None:
    """Fix the height and the size policy; with the height alone, a list or table still stretches its panel."""
    widget.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Fixed)
    widget.setFixedHeight(pixels)


def rowHeight(widget: qt.QWidget) -> int:
    return qt.QFontMetrics(widget.font).height() + 6
