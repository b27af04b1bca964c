"""A long fuzz run of the file readers: python -m benchmarks.fuzz_files [SECONDS [SEED]]

It fails on any exception but a plain message, and on any input that passes the caps on time or memory.
"""

import faulthandler
import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from benchmarks.fuzz_text import watch_memory
from tests.acquisition.files.damaged import sound_files, use_damaged

MOST_SECONDS_AN_INPUT = 30  # the first input also compiles the kernels


def fuzz(files, folder, duration_s, seeds):
    outcomes, slowest_s, end_s = Counter(), 0.0, time.monotonic() + duration_s
    while time.monotonic() < end_s:
        seed, started_s = next(seeds), time.process_time()
        faulthandler.dump_traceback_later(MOST_SECONDS_AN_INPUT, exit=True)
        try:
            outcomes[use_damaged(files, folder, random.Random(seed))] += 1
        except Exception as error:
            error.add_note(f"The seed was {seed}.")
            raise
        slowest_s = max(slowest_s, time.process_time() - started_s)
    faulthandler.cancel_dump_traceback_later()
    return f"{outcomes[True]} | {outcomes[False]} | {slowest_s * 1e3:.0f} ms"


def main(duration_s=280, first_seed=0):
    peak, seeds = [0], itertools.count(first_seed)
    threading.Thread(target=watch_memory, args=(peak,), daemon=True).start()
    print("| Format | Worked | Plain error | Slowest (CPU) | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        formats = sound_files(Path(scratch))
        for name, files in formats.items():
            (folder := Path(scratch, name)).mkdir()
            figures = fuzz(files, folder, duration_s / len(formats), seeds)
            print(f"| {name} | {figures} | {peak[0] / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
