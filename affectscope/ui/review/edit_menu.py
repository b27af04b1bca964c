"""The Edit menu, and the menu under the right mouse button."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QMenu, QWidget

from affectscope.errors import AffectscopeError
from affectscope.features.stage import Event
from affectscope.stream.signals import SIGNALS
from affectscope.ui.review.editing import EDITABLE, EditHistory, event_near
from affectscope.ui.review.plots import ReviewPlots
from affectscope.ui.widgets.text import add_action, clock_text

REACH_PIXELS = 8


class EditMenus(QObject):
    changed = Signal()
    failed = Signal(str)

    def __init__(self, plots: ReviewPlots, parent: QWidget) -> None:
        super().__init__(parent)
        self.history: EditHistory | None = None
        self.events: list[Event] = []
        self.menu, self.popup = QMenu("&Edit", parent), QMenu(parent)
        self._plots, self._lane = plots, ""
        self._undo = add_action(self.menu, "Undo", lambda: self._apply(EditHistory.undo), "Ctrl+Z")
        self._redo = add_action(
            self.menu, "Redo", lambda: self._apply(EditHistory.redo), "Ctrl+Y", "Ctrl+Shift+Z"
        )
        self.menu.addSeparator()
        self.mark_action = add_action(self.menu, "Mark as artefact", lambda: self._mark([self._lane]), "A")
        self._mark_all = add_action(
            self.menu, "Mark as artefact in all signals", self._mark_everywhere, "Shift+A"
        )
        self._clear = add_action(self.menu, "Clear the selection", lambda: plots.timeline.select(None), "Esc")
        self.menu.addSeparator()
        self.menu.addAction("Shift and a drag selects; a right click rejects or adds an event").setEnabled(
            False
        )
        plots.timeline.selected.connect(self._note_lane)
        plots.timeline.changed.connect(self.refresh)
        plots.timeline.menu_requested.connect(self._pop_up)
        self.refresh()

    def refresh(self) -> None:
        history, has_selection = self.history, self._plots.timeline.selection_s is not None
        self._lane = self._lane if has_selection else ""
        self._undo.setEnabled(bool(history and history.can_undo))
        self._redo.setEnabled(bool(history and history.can_redo))
        self.mark_action.setEnabled(bool(history) and self._lane in SIGNALS)
        self._mark_all.setEnabled(bool(history) and has_selection)
        self._clear.setEnabled(has_selection)

    def _note_lane(self, key: str) -> None:
        self._lane = key
        self.refresh()

    def _apply(self, edit: Callable[..., None], *arguments: object) -> None:
        try:
            edit(self.history, *arguments)
        except (AffectscopeError, OSError) as error:
            self.failed.emit(f"The edit could not be saved beside the recording, so it was not made: {error}")
        else:
            self.changed.emit()
        self.refresh()

    def _mark(self, signals: list[str]) -> None:
        if selection_s := self._plots.timeline.selection_s:
            self._plots.timeline.select(None)
            self._apply(EditHistory.mark, signals, *selection_s)

    def _mark_everywhere(self) -> None:
        self._mark(list(self._plots.series))

    def _pop_up(self, key: str, time_s: float) -> None:
        if self.history is None or key not in SIGNALS:
            return
        self.popup.clear()
        edits = self.history.edits.of_signal(key)
        if key in EDITABLE:
            self._offer_event(key, time_s, edits.rejected)
        for artefact in edits.artefacts:
            if artefact.start_s <= time_s <= artefact.end_s:
                add_action(
                    self.popup,
                    "Remove this artefact mark",
                    partial(self._apply, EditHistory.unmark, artefact),
                )
        title = f"Mark the selection as an artefact in {SIGNALS[key].title}"
        add_action(self.popup, title, lambda: self._mark([key])).setEnabled(self._mark_all.isEnabled())
        self.popup.popup(QCursor.pos())

    def _offer_event(self, signal: str, time_s: float, rejected: Sequence[Event]) -> None:
        kind, name, reach_s = EDITABLE[signal]
        known = [event for event in (*rejected, *self.events) if event[:2] == (signal, kind)]
        nearest = min(known, key=lambda event: abs(event.time_s - time_s), default=None)
        distance_s = abs(nearest.time_s - time_s) if nearest else math.inf
        offers: list[tuple[str, Callable[..., None], Event]] = []
        if nearest and distance_s <= max(
            2 * reach_s, REACH_PIXELS * self._plots.signals.time_scale().pixel_s
        ):
            is_rejected = nearest in rejected
            offers.append(
                ("Restore", EditHistory.restore, nearest)
                if is_rejected
                else ("Reject", EditHistory.reject, nearest)
            )
        # Beyond twice its reach, a new event cannot land on one that is there.
        if distance_s > 2 * reach_s and (new := event_near(signal, self._plots.series[signal], time_s)):
            offers.append(("Add", EditHistory.add, new))
        for verb, edit, event in offers:
            size = f", {event.details['amplitude_us']:.2f} µS" if "amplitude_us" in event.details else ""
            when = clock_text(event.time_s - self._plots.timeline.origin_s, 2)
            add_action(self.popup, f"{verb} the {name} at {when}{size}", partial(self._apply, edit, event))
