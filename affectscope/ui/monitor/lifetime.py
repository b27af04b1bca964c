"""Runs the window, and ends it without a question on a signal or when its time is up."""

import gc
import signal
import sys

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from affectscope.ui.monitor.window import MonitorWindow


def run_until_closed(app: QApplication, window: MonitorWindow, duration_s: float | None) -> None:
    def interrupt(*_: object) -> None:
        QTimer.singleShot(0, window.closing.interrupt)

    handlers = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    deadline = QTimer(window, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
    # A session that this command did not start is not this command's to end.
    deadline.timeout.connect(window.closing.leave if window.was_running else window.closing.end)
    if duration_s is not None:
        deadline.start(round(min(duration_s * 1000, 2**31 - 1)))
    window.show()
    # A full collection would otherwise walk every loaded module, and drop several frames.
    gc.freeze()
    try:
        app.exec()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    for line in window.closing.last_words:
        print(line, file=sys.stderr)
