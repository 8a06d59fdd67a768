"""The usual dialog of Processing, but opened wide enough to read, and with reports named after their runs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from processing.gui.AlgorithmDialog import AlgorithmDialog
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QComboBox, QLabel, QScrollArea, QSplitter

from .loading import title_of_run
from .parameters import INPUT, OUTPUT

_FORM_WIDTH, _HELP_WIDTH = 72, 40  # in characters


class Dialog(AlgorithmDialog):
    """The dialog of one algorithm."""

    def __init__(self, algorithm: Any, parent: Any) -> None:
        super().__init__(algorithm, parent=parent)
        self.form = self.mainWidget().findChild(QScrollArea)
        for label in self.form.findChildren(QLabel):
            label.setWordWrap(True)  # or the longest would push every … button out of sight
        tracks = algorithm.parameterDefinition(INPUT)
        if tracks and tracks.type() == "source" and not tracks.guiDefaultValueOverride():
            # QGIS would start on any vector layer, such as roads or colonies.
            picker = self.mainWidget().wrappers[INPUT].wrappedWidget()
            picker.findChild(QComboBox).setCurrentIndex(-1)
        # Not until it is shown has QGIS restored the size of its last dialog, and folded Advanced Parameters.
        self.shown = QTimer(self, singleShot=True, timeout=self._grow)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        if not event.spontaneous():
            self.shown.start(0)

    def _grow(self) -> None:
        """Make room for the whole form, as far as the screen allows."""
        fields, view, splitter = self.form.widget(), self.form.viewport(), self.findChild(QSplitter)
        letter, screen = self.fontMetrics().averageCharWidth(), self.screen().availableGeometry()
        left, right = splitter.sizes()
        wide = max(view.width(), fields.minimumSizeHint().width(), _FORM_WIDTH * letter)
        tall = max(view.height(), fields.heightForWidth(wide))
        sizes = [left + wide - view.width(), right and max(right, _HELP_WIDTH * letter)]
        border = self.frameSize() - self.size()
        self.resize(
            min(self.width() + sum(sizes) - left - right, screen.width() - border.width()),
            min(self.height() + tall - view.height(), screen.height() - border.height()),
        )
        splitter.setSizes(sizes)
        frame = self.frameGeometry()
        self.move(
            max(screen.left(), min(frame.left(), screen.right() + 1 - frame.width())),
            max(screen.top(), min(frame.top(), screen.bottom() + 1 - frame.height())),
        )

    def finish(self, successful: bool, result: dict[str, Any], *more: Any, **named: Any) -> None:
        """The Results Viewer lists a report by the description of its output."""
        algorithm = self.algorithm()
        if (report := algorithm.outputDefinition("REPORT_PAGE")) and isinstance(result.get(OUTPUT), str):
            report.setDescription(title_of_run(algorithm.displayName(), Path(result[OUTPUT])))
        super().finish(successful, result, *more, **named)
