"""The bar above every page: where you are, whether all is well, and whether it is being recorded."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QButtonGroup, QHBoxLayout, QSizePolicy, QVBoxLayout, QWidget

from affectscope.session.protocol import RecordingStatus, Status
from affectscope.ui.monitor.controls import Controls
from affectscope.ui.monitor.link import SessionLink
from affectscope.ui.monitor.wording import Finding, health, origin_caption, size_text
from affectscope.ui.widgets.text import Label, ShortLabel, button, clock_text, set_look, tooltip

PAGES = ("Set up", "Run", "Review")
LEAST_RECORDING_S = 1.0  # so that a double click on Record does not stop it again


class TopBar(QWidget):
    def __init__(self, link: SessionLink, controls: Controls) -> None:
        super().__init__()
        self._link, self._controls = link, controls
        self.pages = QButtonGroup(self)
        self.origin = Label(tone="marker", kind="badge")
        self.health = ShortLabel(kind="badge", scale=1.6)
        self.state = Label(kind="badge", scale=1.6)
        self.file, self.sizes = ShortLabel(), ShortLabel(tone="muted")
        self.record = button("Record", self._record_or_stop, "primary")
        self.drop_lead_in = button("Drop lead-in", controls.record_afresh)
        self.next_participant = button("Next participant", controls.next_participant)

        letter = self.fontMetrics().height()
        self.state.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.state.setMinimumWidth(self.state.fontMetrics().horizontalAdvance("Not recording") + 3 * letter)
        self.record.setMinimumWidth(6 * letter)
        self.drop_lead_in.setToolTip("Record keeps what came in before it. This records from now instead.")
        self.file.elide_mode = Qt.TextElideMode.ElideMiddle
        about_file = QVBoxLayout()
        about_file.setSpacing(0)
        for label in (self.file, self.sizes):
            label.setFixedWidth(18 * letter)
            about_file.addWidget(label)
        self.health.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setFixedHeight(round(2.9 * letter))

        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for position, name in enumerate(PAGES):
            tab = button(name, lambda: None, "tab")
            tab.setCheckable(True)
            self.pages.addButton(tab, position)
            row.addWidget(tab)
        row.addWidget(self.origin)
        row.addWidget(self.health, 1)
        row.addWidget(self.state)
        row.addLayout(about_file)
        for action in (self.drop_lead_in, self.record, self.next_participant):
            row.addWidget(action)
        for each in (*self.pages.buttons(), self.drop_lead_in, self.record, self.next_participant):
            each.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Expanding)
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        link.status_changed.connect(self._show)
        self._show(None)

    def _record_or_stop(self) -> None:
        status = self._link.status
        self.record.setEnabled(False)
        if status and status.recording.is_recording:
            self._controls.stop()
        else:
            self._controls.record()

    def _show(self, status: Status | None) -> None:
        finding = health(status) if status else self._without_status()
        self.health.say(finding.in_full, finding.tone)
        self.origin.say(origin_caption(status).replace(" data", "\ndata") if status else "")
        self.origin.setVisible(bool(self.origin.text()))
        self.next_participant.setEnabled(status is not None)
        recording = status.recording if status else RecordingStatus()
        is_too_soon = recording.is_recording and recording.duration_s < LEAST_RECORDING_S
        self.record.setEnabled(status is not None and not is_too_soon and not self._link.is_busy)
        self.record.setText("■ Stop" if recording.is_recording else "● Record")
        set_look(self.record, kind="" if recording.is_recording else "primary")
        self.drop_lead_in.setVisible(not recording.is_recording and recording.lead_in_s > 0)

        path = recording.path if recording.is_recording else recording.next_path
        self.file.say(path.name if path else "")
        self.file.setToolTip(tooltip(str(path or "")))
        facts = [] if recording.free_bytes is None else [f"{size_text(recording.free_bytes)} free"]
        if recording.is_recording:
            words = "NOT SAVING" if recording.problem else f"REC {clock_text(recording.duration_s)}"
            self.state.say(f"● {words}", "bad")
            facts.insert(0, size_text(recording.size_bytes))
        else:
            self.state.say("Unknown" if self._link.client and not status else "Not recording", "muted")
            if recording.lead_in_s:
                facts.insert(0, f"keeps {clock_text(recording.lead_in_s)} of lead-in")
        self.sizes.say(" · ".join(facts))

    def _without_status(self) -> Finding:
        if self._link.client:
            return Finding("bad", "The session does not answer")
        return Finding("muted", "Starting…" if self._link.is_starting else "Not connected to any stream")
