"""How soon a 40-minute recording is on screen, beside pyxdf, and what panning it costs. Needs a screen."""

import statistics
import tempfile
import time
from pathlib import Path

import pyxdf

from affectscope.offline.options import Options
from affectscope.ui.qt import application
from benchmarks.offline import write_xdf
from benchmarks.table import Row

REPEATS = 3


def review():
    from affectscope.ui.review.page import ReviewPage
    from affectscope.ui.widgets.theme import apply_theme

    app = application()
    apply_theme()
    page = ReviewPage()
    page.setGeometry(0, 0, 1600, 900)
    page.show()

    def seconds_until(condition, start_s):
        while not condition():
            app.processEvents()
            time.sleep(0.002)
        page.repaint()
        return time.perf_counter() - start_s

    shown_s, analysed_s, pyxdf_s = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        path = write_xdf(Path(folder, "long.xdf"), 2400)
        for _ in range(REPEATS):
            start_s = time.perf_counter()
            page.open(path, Options())
            shown_s.append(seconds_until(lambda: page.job, start_s))
            analysed_s.append(seconds_until(lambda: page.analysis, start_s))
            start_s = time.perf_counter()
            pyxdf.load_xdf(path)
            pyxdf_s.append(time.perf_counter() - start_s)
    shown, analysed, peer = map(statistics.median, (shown_s, analysed_s, pyxdf_s))

    timeline, frames_ms = page.plots.timeline, {}
    for span_s in (30, 1200):
        timeline.show(timeline.origin_s, timeline.origin_s + span_s)
        start_s = time.thread_time()
        for _ in range(100):
            timeline.pan(span_s / 100)
            app.processEvents()
        frames_ms[span_s] = (time.thread_time() - start_s) * 10
    page.shutdown()
    page.close()
    return [
        Row(
            "Review: 40 minutes of eight signals on screen",
            f"{shown:.2f} s; with events and scores {analysed:.2f} s",
            f"pyxdf loads it in {peer:.2f} s, {peer / shown:.1f} times ours",
            "2 times",
            peer / shown >= 2,
        ),
        Row(
            "Review: a frame while panning",
            f"{frames_ms[30]:.1f} ms with 30 s in view, {frames_ms[1200]:.1f} ms with 20 minutes",
            "",
            "at most 10 ms",
            max(frames_ms.values()) <= 10,
        ),
    ]
