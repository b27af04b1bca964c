"""EDA set against the person's own recent past: the inputs of the EDA models."""

import math
from typing import ClassVar

import numpy as np

from affectscope.features.stage import Column
from affectscope.stream.arrays import Floats, State, kernel, new_state
from affectscope.stream.filters import filter_sample, low_pass, settle
from affectscope.stream.grid import FRAME_RATE_HZ

WARM_UP_S = 10.0
_MEANS_S = (3.0, 10.0, 30.0, 100.0, 300.0, 900.0)
_EXTREMES_S = (10.0, 30.0, 100.0, 300.0)
_RISES_S = (0.5, 2.0, 5.0, 15.0, 50.0, 150.0)
_DISTANCES = [
    *(f"over_mean_{span:g}s" for span in _MEANS_S),
    *(f"over_low_{span:g}s" for span in _EXTREMES_S),
    *(f"under_high_{span:g}s" for span in _EXTREMES_S),
]
_NAMES = [*_DISTANCES, *(f"{name}_z" for name in _DISTANCES), *(f"rise_{span:g}s" for span in _RISES_S)]


class EdaContext:
    signals: ClassVar[tuple[str, ...]] = ("eda",)
    inputs: ClassVar[tuple[str, ...]] = ("eda_us", "eda_sensor")
    columns: ClassVar[tuple[Column, ...]] = (
        Column("eda_recent_us", "conductance over the last 10 s", is_internal=True),
        *(Column(f"eda_{name}", "log conductance against its past", is_internal=True) for name in _NAMES),
    )

    def __init__(self) -> None:
        self._state = new_state(sensor=-1.0, frames=0, run=0, last=0.0, spread=0.0)
        self._sections = low_pass(1.0, FRAME_RATE_HZ)
        self._memory = np.zeros(20)

    def process(self, times_s: Floats, inputs: Floats) -> Floats:
        return _context(inputs, self._state, self._sections, self._memory)


@kernel
def _context(inputs: Floats, state: State, sections: Floats, memory: Floats) -> Floats:
    rows = np.full((len(inputs), 35), np.nan)
    now = state[0]
    for frame in range(len(inputs)):
        if not math.isfinite(inputs[frame, 0]):
            now.run = 0
            continue
        level = math.log(max(inputs[frame, 0], 0.001))
        if inputs[frame, 1] != now.sensor:
            now.sensor, now.frames, now.run, now.spread = inputs[frame, 1], 0, 0, 0.0
            memory[:14] = level
            memory[14:] = 0.0
        if now.run == 0:
            settle(sections, level)
            now.last = level
        now.run += 1
        now.frames += 1
        level = filter_sample(sections, level)
        row = rows[frame]
        for k in range(6):
            memory[k] += max(1 / (20 * _MEANS_S[k]), 1 / now.frames) * (level - memory[k])
            row[1 + k] = level - memory[k]
            memory[14 + k] += (max(level - now.last, 0.0) * 20 - memory[14 + k]) / (20 * _RISES_S[k])
            row[29 + k] = memory[14 + k]
        for k in range(4):
            memory[6 + k] = min(level, memory[6 + k] + (level - memory[6 + k]) / (20 * _EXTREMES_S[k]))
            memory[10 + k] = max(level, memory[10 + k] + (level - memory[10 + k]) / (20 * _EXTREMES_S[k]))
            row[7 + k], row[11 + k] = level - memory[6 + k], memory[10 + k] - level
        now.spread += max(1 / 18000, 1 / now.frames) * (row[6] ** 2 - now.spread)
        for k in range(14):
            row[15 + k] = row[1 + k] / (math.sqrt(now.spread) + 0.02)
        now.last = level
        row[0] = math.exp(memory[1])
        if now.frames < 200 or now.run < 20:
            row[1:] = np.nan
    return rows
