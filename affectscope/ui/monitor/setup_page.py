"""The page on which a lab gets ready: streams and signals on the left, the rest and a checklist beside."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QMenu, QScrollArea, QVBoxLayout, QWidget

from affectscope.session.protocol import Status
from affectscope.ui.monitor.link import SessionLink
from affectscope.ui.monitor.notices import Notices
from affectscope.ui.monitor.setup_model import ModelCard
from affectscope.ui.monitor.setup_names import NamesCard
from affectscope.ui.monitor.setup_rating import RatingCard
from affectscope.ui.monitor.setup_signals import SignalsCard
from affectscope.ui.monitor.setup_streams import StreamsCard
from affectscope.ui.monitor.setup_study import StudyCard
from affectscope.ui.widgets.text import Card, Label, one_line
from affectscope.ui.widgets.theme import SYMBOLS

MOST_CHECKS_SHOWN = 12


class Checklist(Card):
    def __init__(self) -> None:
        super().__init__("Checklist")
        self.lines = [Label(wraps=True) for _ in range(MOST_CHECKS_SHOWN)]
        self._footer = Label("None of this prevents recording.", "muted", wraps=True)
        for line in (*self.lines, self._footer):
            self.column.addWidget(line)
        self.column.addStretch()

    def show_status(self, status: Status) -> None:
        texts = [f"{SYMBOLS['doubtful']} {one_line(text, 400)}" for text in status.not_ready]
        if len(texts) > len(self.lines):
            texts[len(self.lines) - 1 :] = [f"and {len(texts) - len(self.lines) + 1} more"]
        self._footer.setVisible(bool(texts))
        tone = "doubtful" if texts else "good"
        next_step = "" if status.recording.is_recording else " Press Record."
        texts = texts or [f"{SYMBOLS['good']} Everything is ready.{next_step}"]
        for position, line in enumerate(self.lines):
            line.setVisible(position < len(texts))
            line.say(texts[position] if position < len(texts) else "", tone)


class SetupPage(QScrollArea):
    def __init__(
        self, link: SessionLink, notices: Notices, participant_menu: QMenu, open_file: Callable[[], object]
    ) -> None:
        super().__init__(widgetResizable=True)
        self._link = link
        self.streams = StreamsCard(lambda: link.start(replace(link.options, is_demo=True)), open_file)
        self.signals, self.names, self.model = SignalsCard(link), NamesCard(link), ModelCard(link, notices)
        self.rating = RatingCard(link, notices, participant_menu)
        self.study, self.checklist = StudyCard(link, notices), Checklist()
        self._content = QWidget()
        left, right, both = QVBoxLayout(), QVBoxLayout(), QHBoxLayout(self._content)
        left.addWidget(self.streams, 1)
        left.addWidget(self.signals)
        for card in (self.names, self.checklist, self.rating, self.model, self.study):
            right.addWidget(card, card is self.checklist)
        both.setContentsMargins(0, 0, 0, 0)
        both.addLayout(left, 2)
        both.addLayout(right, 1)
        self.setWidget(self._content)
        link.status_changed.connect(self._show)

    def showEvent(self, event: QShowEvent) -> None:
        self._show(self._link.status)

    def _show(self, status: Status | None) -> None:
        self._content.setVisible(status is not None)
        if status and self.isVisible():
            cards = (
                self.streams,
                self.signals,
                self.names,
                self.checklist,
                self.rating,
                self.model,
                self.study,
            )
            for card in cards:
                card.show_status(status)
