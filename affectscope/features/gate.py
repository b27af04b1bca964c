"""Judges raw samples before any filter sees them."""

import numpy as np

from affectscope.features.quality import Quality
from affectscope.features.stage import SignalInfo
from affectscope.stream.arrays import Floats


class QualityGate:
    """Reports where a signal's quality changes. It starts as good, and a non-finite sample is always bad."""

    def __init__(self, signal: SignalInfo) -> None:
        self._is_missing = False

    def restart(self) -> None:
        """Forget the samples before a gap. The quality is good again until a change is reported."""
        self._is_missing = False

    def check(self, values: Floats) -> list[tuple[int, Quality]]:
        """Each sample at which the quality differs from that of the sample before, with its new quality."""
        missing = ~np.isfinite(values)
        changes = np.flatnonzero(np.diff(missing, prepend=self._is_missing))
        self._is_missing = bool(missing[-1])
        return [(int(index), Quality.DROPOUT if missing[index] else Quality.GOOD) for index in changes]
