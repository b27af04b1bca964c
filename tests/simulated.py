"""Simulated signals and files for tests."""

import functools

import numpy as np
import pandas as pd

from affectscope.acquisition.simulator import Simulator
from affectscope.acquisition.xdf.encode import XdfEncoder
from affectscope.stream.signals import PHYSIOLOGY


@functools.cache
def simulated_signals(duration_s, seed=0, rate_hz=1000):
    """Times, and each signal's values by name."""
    simulator = Simulator(seed, rate_hz=rate_hz)
    amplifier = next(
        chunk for chunk in simulator.advance(duration_s) if chunk.stream_id == simulator.headers[0].id
    )
    return amplifier.stamps_s, dict(zip(PHYSIOLOGY, amplifier.values.T.astype(float), strict=True))


def write_csv(path, signals, duration_s=90, rate_hz=250, seed=0, **other_columns):
    """A plain table with a time column. Other columns are given as functions of time."""
    times_s, values = simulated_signals(duration_s, seed, rate_hz)
    columns = {signal: values[signal] for signal in signals}
    columns |= {name: of_time(times_s) for name, of_time in other_columns.items()}
    pd.DataFrame({"time_s": np.round(times_s, 6), **columns}).to_csv(path, index=False)
    return path


def write_xdf(path, duration_s=120, seed=0, messages=()):
    """The simulator's three streams at 250 Hz, from 1000 s on, after any further messages."""
    simulator, encoder = Simulator(seed, start_s=1000.0, rate_hz=250), XdfEncoder()
    for message in [*simulator.headers, *messages]:
        encoder.add(message)
    for _ in range(duration_s // 10):
        for chunk in simulator.advance(10):
            encoder.add(chunk)
    path.write_bytes(encoder.take() + encoder.finish())
    return path
