"""Widgets for settings, made from the engine's declarations."""

import math
from collections.abc import Iterable
from functools import partial

import qt

from sapct.settings import Settings
from sapct.settings.schema import Spec, Value
from SAPPseudoCTLib.dialogs import quietly
from SAPPseudoCTLib.moduleWidget import ModuleWidget

_CAPITALS = {
    "n4": "N4",
    "lncc": "LNCC",
    "nmi": "NMI",
    "wca": "WCA",
    "smv": "SMV",
    "kvp": "kVp",
    "pet": "PET",
    "mr": "MR",
    "tof": "TOF",
}


class SettingsForm:
    """A form for chosen sections of the settings. A section's widgets are built when it is first shown."""

    def __init__(self, parent: qt.QWidget, module: ModuleWidget) -> None:
        self.editors: dict[str, qt.QWidget] = {}
        self._parent, self._module = parent, module
        self._boxes: dict[str, qt.QWidget] = {}

    def show(self, sections: Iterable[str]) -> None:
        sections, settings = list(sections), self._module.logic.state.settings
        for title in sections:
            if title not in self._boxes:
                self._boxes[title] = self._build(title)
        for title, box in self._boxes.items():
            box.visible = title in sections
        specs = settings.specs()
        for name, editor in self.editors.items():
            _display(editor, specs[name], settings.value(name))

    def _build(self, title: str) -> qt.QWidget:
        section, box = Settings().sections()[title], qt.QWidget()
        form, heading = qt.QFormLayout(box), qt.QLabel(section.__doc__)
        form.setContentsMargins(0, 0, 0, 0)
        heading.wordWrap = True
        form.addRow(heading)
        for short, spec in section.specs().items():
            name = f"{title}.{short}"
            editor = self.editors[name] = self._editor(name, spec)
            editor.objectName = name
            editor.toolTip = f"{spec.help}\n{name}: {spec.allowed}; default {spec.default} {spec.unit}".strip()
            form.addRow(f"{_label(short, spec.unit)}:", editor)
        self._parent.layout().addWidget(box)
        return box

    def _editor(self, name: str, spec: Spec) -> qt.QWidget:
        change = partial(self._change, name)
        if spec.choices:
            editor = qt.QComboBox()
            editor.addItems([f"{choice} {spec.unit}".strip() for choice in spec.choices])
            editor.connect("currentIndexChanged(int)", lambda index: change(spec.choices[index]))
        elif spec.range:
            editor = qt.QDoubleSpinBox()
            smallest = min(abs(float(value)) for value in (*spec.range, spec.default) if value)
            editor.decimals = 0 if isinstance(spec.default, int) else max(2, 1 - math.floor(math.log10(smallest)))
            editor.setRange(*spec.range)
            size = math.floor(math.log10(abs(float(spec.default)) or smallest))
            editor.singleStep = max(10.0 ** (size - 1), 10.0**-editor.decimals)
            editor.suffix = f" {spec.unit}".rstrip()
            editor.keyboardTracking = False
            editor.connect("valueChanged(double)", change)
        else:
            editor = qt.QCheckBox()
            editor.connect("toggled(bool)", change)
        return editor

    def _change(self, name: str, value: Value) -> None:
        self._module.attempt(lambda: self._module.logic.state.change({name: value}))


def _display(editor: qt.QWidget, spec: Spec, value: Value) -> None:
    if spec.choices:
        quietly(editor, editor.setCurrentIndex, spec.choices.index(value))
    elif not spec.range:
        quietly(editor, editor.setChecked, value)
    elif editor.value != value:  # setting it anyway would wipe out what is being typed
        quietly(editor, editor.setValue, value)


def _label(short: str, unit: str) -> str:
    text = " ".join(_CAPITALS.get(word, word) for word in short.removesuffix(f"_{unit.lower()}").split("_"))
    return text if text.startswith("kVp") else text[0].upper() + text[1:]
