"""Alarms, questions and news, as rows above the page. None covers live data or blocks the window."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QFrame, QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from affectscope.ui.monitor.wording import for_window
from affectscope.ui.widgets.text import Label, button, one_line, set_look, tooltip
from affectscope.ui.widgets.theme import SYMBOLS

Choices = Mapping[str, Callable[[], object] | None]  # by the words on each button; None only dismisses
LONGEST_NOTICE = 420
SOUND_EVERY_S = 5.0


class Notice(QFrame):
    """A line of text with buttons. Any button but those of a lasting notice also dismisses it."""

    def __init__(self, is_lasting: bool = False) -> None:
        super().__init__()
        self.setProperty("kind", "notice")
        self.label = Label(wraps=True)
        self.entry = QLineEdit(maxLength=1000)
        self._symbol = Label(scale=1.2)
        self._is_lasting = is_lasting
        self._choices: Choices = {}
        self._row, self._buttons = QHBoxLayout(self), QHBoxLayout()
        self._row.setContentsMargins(10, 4, 4, 4)
        self._row.addWidget(self._symbol)
        self._row.addWidget(self.label, 1)
        self._row.addWidget(self.entry, 1)
        self._row.addLayout(self._buttons)
        self.entry.returnPressed.connect(lambda: self.choose(next(iter(self._choices))))
        self.hide()

    def tell(self, text: str, tone: str, choices: Choices | None = None) -> None:
        choices = choices or {"OK": None}
        self.label.say(one_line(text, LONGEST_NOTICE))
        self.label.setToolTip(tooltip(text) if len(text) > LONGEST_NOTICE else "")
        self._symbol.say(SYMBOLS.get(tone, "?"), tone)
        set_look(self, tone=tone)
        if list(choices) != list(self._choices):
            while item := self._buttons.takeAt(0):
                if old := item.widget():
                    old.hide()
                    old.deleteLater()
            for words in choices:
                self._buttons.addWidget(button(words, lambda words=words: self.choose(words)))  # type: ignore[misc]
        self._choices = choices
        self._row.setStretchFactor(self.label, 1)
        self.label.setWordWrap(True)
        self.entry.hide()
        self.show()

    def prompt(self, text: str, verb: str, then: Callable[[str], object], initial: str = "") -> None:
        """Ask for a line of text. Enter is the first button, and Escape cancels."""
        self.tell(text, "prediction", {verb: lambda: then(self.entry.text().strip()), "Cancel": None})
        self._row.setStretchFactor(self.label, 0)
        self.label.setWordWrap(False)
        self.entry.setText(initial)
        self.entry.selectAll()
        self.entry.show()
        self.entry.setFocus()

    def choose(self, words: str) -> None:
        action = self._choices[words]
        if not self._is_lasting:
            self._dismiss()
        if action:
            action()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and not self._is_lasting:
            self._dismiss()
        else:
            super().keyPressEvent(event)

    def _dismiss(self) -> None:
        # Or the focus would pass to a button, which the next space bar would press.
        self.window().setFocus()
        self.hide()


class Notices(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.disk, self.alarm, self.leftover = (Notice(is_lasting=True) for _ in range(3))
        self.news, self.question = Notice(), Notice()
        self.has_sound = False
        self._sounded_at = -SOUND_EVERY_S
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        for notice in (self.disk, self.alarm, self.leftover, self.news, self.question):
            column.addWidget(notice)

    def complain(self, text: str) -> None:
        self.news.tell(for_window(text), "bad")

    def call_attention(self) -> None:
        """Call as often as you like while something needs a person."""
        if time.monotonic() - self._sounded_at > SOUND_EVERY_S:
            self._sounded_at = time.monotonic()
            if self.has_sound:
                QApplication.beep()


def choose_path(
    parent: QWidget,
    title: str,
    start: Path,
    then: Callable[[Path], object],
    kinds: str = "",
    saves: bool = False,
) -> None:
    """A file dialog that leaves the window usable. Without `kinds` it asks for a folder."""
    dialog = QFileDialog(parent.window(), title, str(start), kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if saves:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(start.suffix)
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile if kinds else QFileDialog.FileMode.Directory)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    dialog.show()
