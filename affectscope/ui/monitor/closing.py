"""Closing the window never ends a recording or deletes data unless a person says so."""

from collections.abc import Callable

from affectscope.errors import AffectscopeError
from affectscope.session.client import SessionClient
from affectscope.session.protocol import Record, Stop
from affectscope.ui.monitor.link import SessionLink
from affectscope.ui.monitor.notices import Choices, Notices
from affectscope.ui.participant import close_participant_window
from affectscope.ui.widgets.text import clock_text


class Closing:
    def __init__(self, link: SessionLink, notices: Notices, close_window: Callable[[], object]) -> None:
        self.is_settled = False
        self.last_words: list[str] = []  # for the terminal
        self._link, self._notices, self._close_window = link, notices, close_window

    def may_close(self) -> bool:
        """Either let go of the session, or ask what should become of it."""
        status = self._link.client.status if self._link.client else None
        if self.is_settled:
            return True
        if status and status.recording.is_recording:
            choices: dict[str, Callable[[], object]] = {"Stop, save and close": self._stop_and_close}
            if not status.options.is_demo:
                choices["Close, and go on recording"] = lambda: self._finish(ends_session=False)
            self._ask("A recording is running.", choices)
        elif status and status.recording.unkept_s > 0 and not status.options.is_demo:
            self._ask(
                f"{clock_text(status.recording.unkept_s)} of data came in while nothing was being recorded.",
                {
                    "Save it and close": lambda: self._link.ask(Record(), self._stop_and_close),
                    "Delete it and close": lambda: self._finish(discards=True),
                    "Decide next time": self._finish,
                },
            )
        else:
            self._let_go(ends_session=True, discards=False)
        return self.is_settled

    def close_unasked(self, stops_recording: bool) -> None:
        status = self._link.client.status if self._link.client else None
        goes_on = bool(status and status.recording.is_recording and not status.options.is_demo)
        self._finish(ends_session=stops_recording or not goes_on)

    def _ask(self, text: str, choices: Choices) -> None:
        self._notices.question.tell(text, "doubtful", {**choices, "Cancel": None})

    def _stop_and_close(self) -> None:
        def close_once_saved() -> None:
            status = self._link.status
            if status and not status.recording.is_recording and not status.recording.problem:
                self._finish()

        self._link.ask(Stop(), close_once_saved)

    def _finish(self, ends_session: bool = True, discards: bool = False) -> None:
        if not self.is_settled:
            self._let_go(ends_session, discards)
            self._close_window()

    def _let_go(self, ends_session: bool, discards: bool) -> None:
        self.is_settled = True
        if client := self._link.release():
            try:
                self._leave(client, ends_session, discards)
            except AffectscopeError as error:
                self.last_words.append(str(error))

    def _leave(self, client: SessionClient, ends_session: bool, discards: bool) -> None:
        status = client.status
        if status is None or not ends_session:
            client.close()
            self.last_words.append("The recording goes on. Run `affectscope monitor` to see or stop it.")
            return
        discards = discards or status.options.is_demo
        if status.participant_windows:
            close_participant_window(client.name)
        client.quit(discards)
        recording = status.recording
        if saved_path := recording.path if recording.is_recording else recording.saved_path:
            self.last_words.append(f"Saved {saved_path}")
        spools = [leftover.path for leftover in status.leftovers]
        if recording.path and recording.unkept_s and not recording.is_recording:
            spools.append(recording.path)
        self.last_words += [
            f"Data that is in no recording is kept in {path}. The next `affectscope monitor` offers it back."
            for path in spools
            if path.exists()
        ]
