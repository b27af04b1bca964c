"""Alarms, questions and news, as rows above the page. None covers live data or blocks the window."""

import time

from PySide6.QtWidgets import QApplication, QVBoxLayout, QWidget

from affectscope.ui.monitor.wording import for_window
from affectscope.ui.widgets.notice import Notice

SOUND_EVERY_S = 5.0


class Notices(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.disk, self.alarm, self.leftover = (Notice(is_lasting=True) for _ in range(3))
        self.news, self.question = Notice(), Notice()
        self.has_sound = False
        self._sounded_s = -SOUND_EVERY_S
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        for notice in (self.disk, self.alarm, self.leftover, self.news, self.question):
            column.addWidget(notice)

    def complain(self, text: str) -> None:
        self.news.tell(for_window(text), "bad")

    def withdraw_complaint(self) -> None:
        """For when a second try has worked."""
        if self.news.property("tone") == "bad":
            self.news.hide()

    def call_attention(self) -> None:
        """Call as often as you like while something needs a person."""
        if time.monotonic() - self._sounded_s > SOUND_EVERY_S:
            self._sounded_s = time.monotonic()
            if self.has_sound:
                QApplication.beep()
