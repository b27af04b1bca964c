"""The classic trough-to-peak score of an epoch, which stands beside the fitted curve."""

import math
from typing import NamedTuple

import numpy as np

from affectscope.stream.arrays import Floats, kernel

SMOOTHING_S = 0.1  # a Gaussian's standard deviation; it takes about 1% off a quick response
NOISY_SMOOTHING_S = 0.25
NOISE_MARGIN = 6.0  # smoothed noise alone seldom swings by this many standard deviations in an epoch


class Rise(NamedTuple):
    trough_s: float
    peak_s: float
    amplitude_us: float


def trough_to_peak(
    times_s: Floats, values_us: Floats, latency_s: tuple[float, float], threshold_us: float
) -> Rise | None:
    """The first rise that starts within `latency_s`, reaches `threshold_us` and stands out from the noise."""
    period_s = (times_s[-1] - times_s[0]) / (len(times_s) - 1)
    bends_us = np.sort(np.abs(values_us[2:] - 2 * values_us[1:-1] + values_us[:-2]))
    noise_us = bends_us[len(bends_us) // 2] / (0.6745 * math.sqrt(6))
    width = (NOISY_SMOOTHING_S if 4 * noise_us > threshold_us else SMOOTHING_S) / period_s
    reach = math.ceil(3 * width)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    # Dividing by the weight that falls inside the epoch keeps its edges level.
    inside = slice(reach, reach + len(values_us))
    smooth_us = (
        np.convolve(values_us, weights)[inside] / np.convolve(np.ones(len(values_us)), weights)[inside]
    )
    left_us = noise_us * math.sqrt(weights @ weights) / weights.sum()
    least_us = max(threshold_us, NOISE_MARGIN * left_us)
    start, peak, amplitude_us = _first_rise(times_s, smooth_us, *map(float, latency_s), least_us, 2 * left_us)
    return Rise(float(times_s[start]), float(times_s[peak]), amplitude_us) if amplitude_us else None


@kernel
def _first_rise(
    times_s: Floats, values_us: Floats, earliest_s: float, latest_s: float, least_us: float, noise_us: float
) -> tuple[int, int, float]:
    trough = peak = 0
    for sample in range(1, len(values_us) + 1):
        has_ended = sample == len(values_us)
        if not has_ended and values_us[sample] > values_us[peak]:
            peak = sample
        elif has_ended or values_us[sample] <= max(values_us[trough], values_us[peak] - least_us / 2):
            amplitude_us = values_us[peak] - values_us[trough]
            if amplitude_us >= least_us:
                # On a level stretch the lowest sample falls anywhere, so start where the rise leaves it.
                start = peak
                while values_us[start] > values_us[trough] + max(0.01 * amplitude_us, noise_us):
                    start -= 1
                if earliest_s <= times_s[start] <= latest_s:
                    return start, peak, amplitude_us
            trough = peak = sample
    return 0, 0, 0.0
