"""Opens and closes the participant's window, a process of its own that outlives whoever opened it."""

import secrets
import sys
import threading
import time

from affectscope.session.client import SessionClient, attach, start_detached
from affectscope.session.endpoint import LAB_SESSION, session_file
from affectscope.session.protocol import Command, ParticipantView

REATTACH_S = 20.0  # opening another study restarts the session under the same name
LOOKS_EVERY_S = 0.25


def launch_participant_window(
    session_name: str = LAB_SESSION, is_overlay: bool = False, screen: int | None = None
) -> None:
    """Replaces the one that is open. Screens count from 1; without a number it takes the last."""
    # An overlay takes no key or click, so it is closed by withdrawing this ticket.
    ticket = secrets.token_hex(8)
    session_file(session_name, "window").write_text(ticket, encoding="utf-8")
    arguments = [session_name, ticket, "overlay" if is_overlay else "full", str(screen or 0)]
    with session_file(session_name, "log").open("ab") as log:
        process = start_detached("affectscope.ui.participant", arguments, stderr=log)
    threading.Thread(target=process.wait, name="window reaper", daemon=True).start()


def close_participant_window(session_name: str = LAB_SESSION) -> None:
    session_file(session_name, "window").write_text("", encoding="utf-8")


class SessionLink:
    """The window's line to a session, which may not have started yet, or may restart."""

    def __init__(self, session_name: str, ticket: str) -> None:
        self.is_over = False
        self._name, self._ticket = session_name, ticket
        self._ticket_path = session_file(session_name, "window")
        self._client: SessionClient | None = None
        self._looked_s, self._connected_s = -LOOKS_EVERY_S, time.monotonic()

    def view(self) -> ParticipantView | None:
        if (now_s := time.monotonic()) - self._looked_s >= LOOKS_EVERY_S:
            self._looked_s = now_s
            self._look(now_s)
        return self._client.view if self._client and self._client.is_connected else None

    def send(self, command: Command) -> None:
        if self._client:
            self._client.send(command)

    def _look(self, now_s: float) -> None:
        if not (self._client and self._client.is_connected):
            self._client = attach(self._name, "participant")
        if self._client:
            self._connected_s = now_s
        try:
            is_wanted = self._ticket_path.read_text(encoding="utf-8") == self._ticket
        except OSError:
            is_wanted = self._client is not None  # a failing disk must not end the rating
        self.is_over = not is_wanted or now_s - self._connected_s > REATTACH_S


def _main(session_name: str, ticket: str, mode: str, screen: str) -> None:
    from affectscope.ui.participant_window import run_window

    run_window(SessionLink(session_name, ticket), mode == "overlay", int(screen) or None)


if __name__ == "__main__":
    _main(*sys.argv[1:])
