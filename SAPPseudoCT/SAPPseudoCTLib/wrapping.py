"""Room for wrapped text. A collapsible section does not ask for more height when its labels wrap, and cuts them off."""

import qt

_TALL = 100_000


class Wrapping(qt.QObject):
    """Keeps every wrapped label under `panel` as tall as its text."""

    def __init__(self, panel: qt.QWidget) -> None:
        super().__init__(panel)
        self._panel, self._timer = panel, qt.QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._fit)
        panel.installEventFilter(self)

    def eventFilter(self, _: qt.QObject, event: qt.QEvent) -> bool:
        if event.type() in (qt.QEvent.Resize, qt.QEvent.LayoutRequest):
            self.fitSoon()
        return False

    def fitSoon(self) -> None:
        self._timer.start(0)

    def _fit(self) -> None:
        for label in self._panel.findChildren(qt.QLabel):
            if label.wordWrap and label.visible:
                inner = label.contentsRect()
                room = qt.QRect(0, 0, inner.width(), _TALL)
                text = qt.QFontMetrics(label.font).boundingRect(room, qt.Qt.TextWordWrap, label.text)
                needed = text.height() + label.height - inner.height()
                if label.minimumHeight != needed or label.hasHeightForWidth():
                    label.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Fixed)
                    label.setFixedHeight(needed)
