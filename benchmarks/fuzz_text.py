"""A long fuzz run of the study file and remote control: python -m benchmarks.fuzz_text [SECONDS [SEED]]

It fails on any exception but a plain message, and on any input that passes the caps on time or memory.
"""

import faulthandler
import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import psutil

from affectscope.acquisition.naming import free_path
from affectscope.acquisition.study import Study, load_study, parse_study, save_study
from affectscope.errors import AffectscopeError
from tests.fuzzing import REMOTE_LINES, REMOTE_PIECES, STUDY_PIECES, mutate
from tests.session.test_remote import Recorder

MOST_MEMORY_BYTES = 400e6
MOST_SECONDS_AN_INPUT = 10
EXAMPLE = Path(__file__).parents[1] / "examples" / "study.toml"


def watch_memory(peak):
    while (used := psutil.Process().memory_info().rss) < MOST_MEMORY_BYTES:
        peak[0] = max(peak[0], used)
        time.sleep(0.02)
    print("The memory cap was passed.", file=sys.stderr)
    os._exit(1)


def try_study(content, folder):
    try:
        study = parse_study(content, folder)
    except AffectscopeError:
        return "refused"
    path = folder / "study.toml"
    path.write_bytes(content)
    study = study.changed(joystick={"dead_zone": 0.2}, peers=["pc"]).with_map_rules(study.map_rules)
    save_study(study, path)
    assert load_study(path).map_rules == study.map_rules
    return "worked"


def try_remote(content, recorder, folder):
    recorder.actions, recorder.alarms = [], []
    answer = recorder.converse(content)
    for path in {action for action in recorder.actions if action != "stop"}:
        assert path.resolve().is_relative_to(folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        free = free_path(path)
        free.touch(exist_ok=False)
        free.unlink()
    return "refused" if recorder.alarms or not answer else "worked"


def fuzz(name, valid, pieces, attempt, duration_s, seeded, peak):
    outcomes, slowest_s, end_s = Counter(), 0.0, time.monotonic() + duration_s
    while time.monotonic() < end_s:
        content, started_s = mutate(valid, pieces, seeded), time.process_time()
        faulthandler.dump_traceback_later(MOST_SECONDS_AN_INPUT, exit=True)
        try:
            outcomes[attempt(content)] += 1
        except Exception as error:
            error.add_note(f"The input was {content!r}")
            raise
        slowest_s = max(slowest_s, time.process_time() - started_s)
    faulthandler.cancel_dump_traceback_later()
    counts = f"{outcomes['worked']} | {outcomes['refused']}"
    print(f"| {name} | {counts} | {slowest_s * 1e3:.0f} ms | {peak[0] / 1e6:.0f} MB |")


def main(duration_s=120, seed=0):
    seeded, peak = random.Random(seed), [0]
    threading.Thread(target=watch_memory, args=(peak,), daemon=True).start()
    print("| Parser | Worked | Error or alarm | Slowest (CPU) | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        recorder = Recorder(Study(files={"folder": folder}, remote={"port": 0}))
        for case in (
            ("Study file", EXAMPLE.read_bytes(), STUDY_PIECES, lambda text: try_study(text, folder)),
            ("Remote control", REMOTE_LINES, REMOTE_PIECES, lambda text: try_remote(text, recorder, folder)),
        ):
            fuzz(*case, duration_s / 2, seeded, peak)
        recorder.remote.close()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
