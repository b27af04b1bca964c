"""Turns Ctrl-C, SIGTERM and a closed terminal into a request to end cleanly."""

import signal
from typing import Any, Self


class Interrupts:
    """Use it in a `with` block on the main thread, and look at `count`."""

    def __init__(self) -> None:
        self.count = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for name in ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP"):
            number = getattr(signal, name, None)
            is_under_nohup = name == "SIGHUP" and number and signal.getsignal(number) == signal.SIG_IGN
            if number and not is_under_nohup:
                self._handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _note(self, number: int, frame: object) -> None:
        self.count += 1
