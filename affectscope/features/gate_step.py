"""Tells a lasting step in a level from a passing artefact."""

import math
from collections.abc import Callable

import numpy as np

from affectscope.features.quality import Quality
from affectscope.features.stage import SENSOR_STEP, Block, Event
from affectscope.stream.arrays import Floats

LASTING_S = 3.0


class StepWatch:
    """Compares the level after each interruption, which the gate makes of any jump, with that before.

    `is_step(before, after, gap_s)` says whether the body cannot have made that change. If so, the frames
    are bad until the level comes back, or has stayed away for `LASTING_S`.
    """

    def __init__(self, signal: str, is_step: Callable[[float, float, float], bool]) -> None:
        self._signal = signal
        self._is_step = is_step
        self._level = self._level_s = math.nan
        self._resumed_s = math.nan
        self.is_watching = False

    def restart(self) -> None:
        self.is_watching = not math.isnan(self._level)

    def trust(self, time_s: float, level: float) -> None:
        self._level, self._level_s = level, time_s

    def watch(self, block: Block, levels: Floats) -> tuple[int, list[Event], Floats]:
        """How many of the first frames are in doubt, the step if it has lasted, and each frame's quality."""
        quality = np.zeros(len(levels))
        for frame, level in enumerate(levels):
            time_s = float(block.times_s[block.frame_ends[frame] - 1])
            if math.isnan(self._resumed_s):
                self._resumed_s = time_s
            resumed_s = self._resumed_s
            is_away = self._is_step(self._level, level, resumed_s - self._level_s)
            if not is_away or time_s - resumed_s > LASTING_S - 1e-3:
                self.is_watching, self._resumed_s = False, math.nan
                step = Event(self._signal, SENSOR_STEP, resumed_s, time_s, {})
                return frame, [step] if is_away else [], quality
            quality[frame] = Quality.MOVEMENT
        return len(levels), [], quality
