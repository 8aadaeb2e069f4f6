"""Dialogs and widget helpers. Names and paths are always shown as plain text."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctk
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


def showPath(editor: ctk.ctkPathLineEdit, path: str) -> None:
    """Show a path, unless the field holds an equivalent one that the user may still be typing."""
    if (editor.currentPath and str(Path(editor.currentPath).absolute())) != path:
        quietly(editor, editor.setCurrentPath, path)


def scrollTo(widget: qt.QWidget) -> None:
    """Once the panel has been laid out."""
    area = widget
    while area and not area.inherits("QScrollArea"):
        area = area.parentWidget()
    if area:
        qt.QTimer.singleShot(50, lambda: area.ensureWidgetVisible(widget))


def asRows(table: qt.QTableWidget, *headings: str) -> None:
    """A read-only table whose rows are chosen whole."""
    table.columnCount, table.editTriggers = len(headings), qt.QAbstractItemView.NoEditTriggers
    table.selectionMode, table.selectionBehavior = qt.QAbstractItemView.SingleSelection, qt.QAbstractItemView.SelectRows
    table.setHorizontalHeaderLabels(headings)
    table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    table.horizontalHeader().setStretchLastSection(True)
    table.horizontalScrollBarPolicy = qt.Qt.ScrollBarAlwaysOff
    table.verticalHeader().hide()
    table.verticalHeader().defaultSectionSize = rowHeight(table)


def nodeSelector(className: str, tip: str) -> qt.QWidget:
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes, selector.toolTip, selector.noneEnabled, selector.renameEnabled = [className], tip, True, True
    selector.showChildNodeTypes = selector.selectNodeUponCreation = False
    selector.addEnabled = selector.removeEnabled = False
    selector.setMRMLScene(slicer.mrmlScene)
    return selector
