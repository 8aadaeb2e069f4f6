"""Panels that are built in code."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import ctk
import qt

from SAPPseudoCTLib.dialogs import asRows


class Form:
    """Rows of widgets, each of which becomes an attribute by its keyword."""

    def __init__(self, parent: qt.QWidget) -> None:
        self._layout = qt.QFormLayout(parent)
        self._layout.setVerticalSpacing(4)
        self._labels: dict[str, qt.QLabel] = {}

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...

    def row(self, label: str, **widgets: qt.QWidget) -> None:
        line = qt.QHBoxLayout()
        for name, widget in widgets.items():
            widget.objectName = name
            setattr(self, name, widget)
            line.addWidget(widget)
        field = line if len(widgets) > 1 else next(iter(widgets.values()))
        if label:
            self._labels[next(iter(widgets))] = caption = qt.QLabel(label)
            self._layout.addRow(caption, field)
        else:
            self._layout.addRow(field)

    def show(self, **isShown: bool) -> None:
        """Show or hide labelled rows of one widget."""
        for name, visible in isShown.items():
            getattr(self, name).visible = self._labels[name].visible = visible

    def group(self, title: str) -> qt.QWidget:
        """A collapsed box, in a row of its own."""
        box = ctk.ctkCollapsibleGroupBox()
        box.title, box.collapsed = title, True
        self._layout.addRow(box)
        return box

    @staticmethod
    def button(text: str, tip: str) -> qt.QPushButton:
        button = qt.QPushButton(text)
        button.toolTip = tip
        return button

    @staticmethod
    def choice(items: Iterable[str], tip: str) -> qt.QComboBox:
        box = qt.QComboBox()
        box.addItems(list(items))
        box.toolTip, box.sizeAdjustPolicy = tip, qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        box.minimumContentsLength = 6
        return box

    @staticmethod
    def number(limits: tuple[float, float], value: float, unit: str, decimals: int = 0) -> qt.QDoubleSpinBox:
        box = qt.QDoubleSpinBox()
        box.decimals, box.suffix = decimals, f" {unit}"
        box.setRange(*limits)
        box.value = value
        return box

    @staticmethod
    def line(placeholder: str) -> qt.QLineEdit:
        editor = qt.QLineEdit()
        editor.placeholderText = placeholder
        return editor

    @staticmethod
    def path(tip: str) -> qt.QWidget:
        """Its button chooses a folder; a file's path can be typed."""
        editor = ctk.ctkPathLineEdit()
        editor.filters = editor.Dirs | editor.Drives | editor.NoDot | editor.NoDotDot
        editor.toolTip, editor.showHistoryButton, editor.sizeAdjustPolicy = (
            tip,
            False,
            editor.AdjustToMinimumContentsLength,
        )
        return editor

    @staticmethod
    def text() -> qt.QLabel:
        label = qt.QLabel()
        label.textFormat, label.wordWrap = qt.Qt.PlainText, True
        return label

    @staticmethod
    def column() -> qt.QWidget:
        box = qt.QWidget()
        qt.QVBoxLayout(box).setContentsMargins(0, 0, 0, 0)
        return box

    @staticmethod
    def grid(*headings: str) -> qt.QTableWidget:
        table = qt.QTableWidget()
        asRows(table, *headings)
        return table
