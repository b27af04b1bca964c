"""Breaths and breath holds from a belt or an impedance signal, and the measures that follow from them."""

import math
from collections import deque

import numpy as np

from affectscope.features.candidates import AMPLITUDE, ONSET
from affectscope.features.detector import WaveDetector
from affectscope.features.rhythm import RhythmRules
from affectscope.features.rolling import FOLLOWS_GAP, RollingStage
from affectscope.features.rsp_finder import BreathFinder
from affectscope.features.stage import Column, Event, FeatureSettings, SignalInfo
from affectscope.stream.arrays import Floats

_AVERAGED_CYCLES = 3
_LONGEST_CYCLE_S = 20.0


class BreathDetector(WaveDetector):
    kind = "breath"
    working_rate_hz = 16.0
    finder = BreathFinder
    rules = RhythmRules(0.9, 10, 45, 0.3, 1, 4, 3, 0, 0.8, 1, 1, 1, 1.5, 1, 1)

    def details(self, row: list[float]) -> dict[str, float]:
        return {"onset_s": row[ONSET], "amplitude_au": row[AMPLITUDE]}


class BreathMeasures(RollingStage):
    def __init__(self, signal: SignalInfo, settings: FeatureSettings) -> None:
        super().__init__(BreathDetector.kind, len(self.columns(signal.name)))
        self._peaks_s: deque[float] = deque(maxlen=_AVERAGED_CYCLES + 1)

    @staticmethod
    def columns(signal: str) -> tuple[Column, ...]:
        each = "under 2 s after each breath's peak"
        return (
            Column("breathing_rate_per_min", "breaths a minute, over the last three cycles", "about 8 s"),
            Column("breath_depth_au", "the last breath's rise, in the sensor's own unit", each),
            Column("inspiration_s", "time from the last breath's onset to its peak", each),
            Column("expiration_s", "time from the peak before to that onset, with any pause", each),
        )

    def restart(self) -> None:
        super().restart()
        self._peaks_s.clear()

    def measure(self, event: Event) -> Floats:
        peaks_s = sorted([*self._peaks_s, event.time_s])[-_AVERAGED_CYCLES - 1 :]
        if FOLLOWS_GAP in event.details or (
            len(peaks_s) > 1 and peaks_s[-1] - peaks_s[-2] > _LONGEST_CYCLE_S
        ):
            peaks_s = [event.time_s]
        self._peaks_s.clear()
        self._peaks_s.extend(peaks_s)
        onset_s = event.details.get("onset_s", math.nan)
        cycle_s = expiration_s = math.nan
        stale_s = peaks_s[-1] + 10.0
        if peaks_s[-1] > peaks_s[0]:
            cycle_s = (peaks_s[-1] - peaks_s[0]) / (len(peaks_s) - 1)
            expiration_s = onset_s - peaks_s[-2]
            stale_s = max(stale_s, peaks_s[-1] + 2 * cycle_s)
        depth = event.details.get("amplitude_au", math.nan)
        return np.array((stale_s, 60 / cycle_s, depth, event.time_s - onset_s, expiration_s))
