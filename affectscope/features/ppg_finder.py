"""Proposes pulses: every upstroke of the smoothed pulse wave, from its foot to its systolic peak."""

import math

import numpy as np

from affectscope.features.candidates import (
    HISTORY,
    LAST,
    ROW_WIDTH,
    SHAPE_POINTS,
    TICK_S,
    new_shapes,
    put_row,
    recall_shape,
    value_at,
    vertex_offset,
)
from affectscope.stream.arrays import Floats, State, kernel, new_state
from affectscope.stream.filters import filter_sample, low_pass, low_pass_delay_s

_CUTOFF_HZ = 7.0
_LONGEST_FINISH_S = 0.25  # from the steepest point to the peak; a longer climb is the baseline's
_DESPIKED_FROM_HZ = 60.0  # below this, a median of three would blunt the pulse itself
_SHORTEST_RISE_S = 0.055  # flicker and hum repeat themselves too, but rise faster than blood
_SHAPE_S = 0.6
_NOISE_S, _DIRECTION_S = 1.0, 15.0


class UpstrokeFinder:
    def __init__(self, rate_hz: float, delay_s: float) -> None:
        self._smoothing = low_pass(min(_CUTOFF_HZ, 0.3 * rate_hz), rate_hz, 4)
        self._history = np.zeros((2, HISTORY))
        self._shapes = new_shapes()
        self._template = np.zeros(SHAPE_POINTS)
        self._state = new_state(
            rate_hz=float(rate_hz),
            delay_s=delay_s
            + (rate_hz >= _DESPIKED_FROM_HZ) / rate_hz
            + low_pass_delay_s(self._smoothing, rate_hz),
            sample=0,
            direction=1.0,
            lean=0.0,
            power=0.0,
            previous=0.0,
            before_previous=0.0,
            is_rising=0,
            foot=0,
            steepest=0,
            easiest=0,
            waves=0,
            next_tick=0,
        )

    def find(self, values: Floats, times_s: Floats) -> Floats:
        return _find(
            self._state, self._smoothing, self._history, self._shapes, self._template, values, times_s
        )


@kernel
def _find(
    state: State,
    smoothing: Floats,
    history: Floats,
    shapes: Floats,
    template: Floats,
    values: Floats,
    times_s: Floats,
) -> Floats:
    s = state[0]
    levels, slopes = history[0], history[1]
    rows = np.empty((2 + len(values), ROW_WIDTH))
    count = 0
    for index in range(len(values)):
        now, known_s = s.sample, times_s[index]
        s.sample += 1
        value = values[index]
        if s.rate_hz >= _DESPIKED_FROM_HZ:
            value = max(min(value, s.previous), min(max(value, s.previous), s.before_previous))
            s.previous, s.before_previous = values[index], s.previous
        levels[now & LAST] = filter_sample(smoothing, value)
        change = levels[now & LAST] - levels[(now - 1) & LAST]
        slope = slopes[now & LAST] = s.direction * change

        # Blood arrives faster than it leaves, which shows which way up the sensor draws a pulse.
        s.power += (change * change - s.power) / min(s.sample, _NOISE_S * s.rate_hz)
        lean = change * abs(change) / s.power if s.power > 0 else 0.0
        s.lean += (min(6.0, max(-6.0, lean)) - s.lean) / (_DIRECTION_S * s.rate_hz)
        if s.lean * s.direction < -0.08:
            s.direction, s.is_rising = -s.direction, 0

        steepest_slope = slopes[s.steepest & LAST]
        peak = -1.0
        foot, steepest = s.foot, s.steepest
        if not s.is_rising:
            if slope > 0 and slope > slopes[(now - 1) & LAST]:
                s.is_rising, s.foot, s.steepest, s.easiest = 1, now - 1, now, now
        elif slope <= 0:
            before = slopes[(now - 1) & LAST]
            peak, s.is_rising = now - 1.5 + before / (before - slope), 0
        elif slope > steepest_slope:
            s.steepest = s.easiest = now
            s.foot = max(s.foot, now - int(0.4 * s.rate_hz))
        elif now - steepest > _LONGEST_FINISH_S * s.rate_hz:
            peak, s.is_rising = float(s.easiest), 0
        elif slope < slopes[s.easiest & LAST]:
            s.easiest = now

        if peak < 0 and now < s.next_tick:
            continue
        s.next_tick = now + int(TICK_S * s.rate_hz)
        noise = math.sqrt(s.power) * s.rate_hz
        rise = s.direction * (value_at(levels, peak) - levels[foot & LAST])
        if peak >= 0 and rise > 0 and foot > 0:
            middle = steepest + vertex_offset(
                slopes[(steepest - 1) & LAST], steepest_slope, slopes[(steepest + 1) & LAST]
            )
            height = steepest_slope * s.rate_hz
            start = middle - (_SHAPE_S - 0.05) * s.rate_hz
            length = min(_SHAPE_S * s.rate_hz, now - start)
            slot = s.waves % len(shapes)
            likeness, _ = recall_shape(shapes, slot, slopes, start, length, height)
            likeness = max(likeness, _template_likeness(template, shapes[slot], likeness))
            s.waves += 1
            # The foot is where the steepest tangent meets the level before the upstroke.
            climbed = s.direction * (value_at(levels, middle - 0.5) - levels[foot & LAST])
            onset = middle - 0.5 - climbed / steepest_slope
            now_s = known_s - s.delay_s
            peak_s, onset_s = now_s - (now - peak) / s.rate_hz, now_s - (now - onset) / s.rate_hz
            if peak_s - onset_s < _SHORTEST_RISE_S:
                likeness = 0.0
            put_row(rows, count, (peak_s, known_s, height, noise, likeness, rise, onset_s))
        else:
            put_row(rows, count, (known_s - s.delay_s, known_s, 0.0, noise, 0.0, 0.0, 0.0))
        count += 1
    return rows[:count]


@kernel
def _template_likeness(template: Floats, shape: Floats, twin_likeness: float) -> float:
    """Compare a shape with this person's usual pulse, which outlasts an artefact, and let it teach that."""
    product, energy, earlier, own = 0.0, 1e-300, -1.0, -1.0
    for point in range(SHAPE_POINTS):
        product += shape[point] * template[point]
        energy += template[point] ** 2
        if point < 0.75 * SHAPE_POINTS:
            earlier = max(earlier, shape[point])
        else:
            own = max(own, shape[point])
    # A dicrotic wave repeats too, but follows a steeper one.
    if twin_likeness > 0.95 and own > earlier:
        for point in range(SHAPE_POINTS):
            template[point] += 0.05 * (shape[point] - template[point])
    # Noise matches one given shape far less easily than the best of two dozen.
    return 1 - 0.25 * (1 - product / math.sqrt(energy))
