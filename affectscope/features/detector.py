"""The first stage of the ECG, the pulse and breathing: thin the samples, propose waves, then decide."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from affectscope.features.candidates import KNOWN, TIME, Finder, Thinner
from affectscope.features.rhythm import Rhythm, RhythmRules
from affectscope.features.stage import Block, Column, Event, FeatureSettings, SignalInfo, StageOutput


class WaveDetector:
    kind: ClassVar[str]
    working_rate_hz: ClassVar[float]
    finder: ClassVar[Callable[[float, float], Finder]]  # given the working rate and the delay so far
    rules: ClassVar[RhythmRules]

    def __init__(self, signal: SignalInfo, settings: FeatureSettings) -> None:
        self._signal = signal
        self._rhythm = Rhythm(self.rules)
        self.restart()

    @staticmethod
    def columns(signal: str) -> tuple[Column, ...]:
        return ()

    def details(self, row: list[float]) -> dict[str, float]:
        raise NotImplementedError

    def restart(self) -> None:
        self._thinner = Thinner(self._signal.rate_hz, self.working_rate_hz)
        self._finder = type(self).finder(self._thinner.rate_hz, self._thinner.delay_s)
        self._rhythm.restart()

    def process(self, block: Block) -> StageOutput:
        rows = self._finder.find(*self._thinner.process(block.values, block.times_s))
        events = []
        if len(rows):
            found, _ = self._rhythm.decide(rows)
            name = self._signal.name
            events = [
                Event(name, self.kind, row[TIME], row[KNOWN], self.details(row)) for row in found.tolist()
            ]
        return StageOutput(np.empty((len(block.frame_ends), 0)), events)
