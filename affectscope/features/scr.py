"""Finds skin conductance responses as they happen.

A response is a hump in the slope of the conductance, above the slope that the skin would have had without
it. That finds a small response on the fall of a large one, where the conductance has no peak at all, and
splits two responses that share one rise. The hump's area is the amplitude.
"""

import math

import numpy as np

from affectscope.features.stage import Event
from affectscope.stream.arrays import Floats, State, kernel, new_state

TICK_RATE_HZ = 20.0  # faster signals are averaged down to about this
LOOK_AHEAD_S = 0.75  # the slope is known this long after its moment
NARROWEST_S, WIDEST_S = 0.15, 0.42  # of the Gaussian that smooths the slope; noise widens it
WANTED_SLOPE_NOISE = 0.003  # µS/s
NOISE_MEMORY_S = 15.0
KEPT = 256  # ticks
LONGEST_RISE_S, LONGEST_RECOVERY_S = 8.0, 30.0

# In units of the slope's noise.
START, SPLIT, HEIGHT, FALL = 3.0, 4.0, 4.5, 3.0
DIP = 0.75  # two humps are two responses if the slope between them falls to this share of the first
END = 0.15  # the share of its height at which a hump is as good as over
FASTEST_RECOVERY_S = 2.0
BEFORE_S = 1.5
BEND_S, RELAX_S = 0.8, 3.0

LEVEL, SLOPE, SMOOTH = range(3)
PEAK_S, DETECTED_S, ONSET_S, AMPLITUDE_US, HALF_RECOVERY_S = range(5)


class ScrDetector:
    def __init__(self, rate_hz: float, threshold_us: float) -> None:
        per_tick = max(1, round(rate_hz / TICK_RATE_HZ))
        tick_s = per_tick / rate_hz
        reach = max(1, round(LOOK_AHEAD_S / tick_s))
        self._per_tick = per_tick
        self._state = new_state(
            threshold_us=float(threshold_us),
            per_tick=per_tick,
            tick_s=tick_s,
            lag_s=reach * tick_s + (per_tick - 1) / rate_hz,
            noise_us=0.0,  # of one tick, as if it were white
            noise_count=0,
            width_s=0.0,
            slope_noise=0.0,
            filled=0,
            rising_sum=0.0,
            plain_sum=0.0,
            carried_sum=math.nan,
            ticks=0,
            floor=0.0,  # the slope's lower envelope between responses
            foot=0,  # the tick at which the slope last touched it
            quiet_from=0,  # the tick at which the last response had its steepest rise
            is_rising=0,
            is_split=0,
            base=0.0,  # the slope at the foot, and its change per second
            bend=0.0,
            area_us=0.0,
            height=0.0,
            top=0,
            dip=0.0,
            dip_tick=0,
            dip_area_us=0.0,
            recovering_s=math.nan,  # the peak of the response whose half recovery is awaited
            half_us=0.0,
            found=0,
        )
        self._ticks = np.zeros((KEPT, 3))
        self._weights = np.zeros((2, reach + 1))
        self._found = np.empty((8, 5))

    def restart(self) -> None:
        """Drop the response under way. What is known of the noise stays."""
        for name in ("filled", "rising_sum", "plain_sum", "ticks", "is_rising"):
            self._state[name] = 0
        self._state["carried_sum"] = self._state["recovering_s"] = math.nan

    def process(self, times_s: Floats, values: Floats) -> list[Event]:
        if len(values) // self._per_tick + 4 > len(self._found):
            self._found = np.empty((len(values) // self._per_tick + 4, 5))
        count = _detect(self._state, self._ticks, self._weights, times_s, values, self._found)
        return [_event(*row) for row in self._found[:count].tolist()] if count else []


def _event(peak_s: float, detected_s: float, onset_s: float, amplitude_us: float, half_s: float) -> Event:
    if math.isnan(half_s):
        details = {"onset_s": onset_s, "amplitude_us": amplitude_us, "rise_time_s": peak_s - onset_s}
        return Event("eda", "scr", peak_s, detected_s, details)
    return Event("eda", "scr", peak_s, detected_s, {"half_recovery_s": half_s}, amends=True)


@kernel
def _detect(
    state: State, ticks: Floats, weights: Floats, times_s: Floats, values: Floats, found: Floats
) -> int:
    s = state[0]
    s.found = 0
    filled, plain, rising = s.filled, s.plain_sum, s.rising_sum
    for index in range(len(values)):
        plain += values[index]
        rising += filled * values[index]
        filled += 1
        if filled == s.per_tick:
            # A triangle over two ticks keeps mains from folding down to where responses are.
            if not math.isnan(s.carried_sum):
                ticks[s.ticks % KEPT, LEVEL] = (s.carried_sum + filled * plain - rising) / filled**2
                s.ticks += 1
                if _measure_slope(state, ticks, weights):
                    _follow(state, ticks, s.ticks - weights.shape[1], times_s[index], found)
            s.carried_sum = rising
            filled, plain, rising = 0, 0.0, 0.0
    s.filled, s.plain_sum, s.rising_sum = filled, plain, rising
    return s.found


@kernel
def _measure_slope(state: State, ticks: Floats, weights: Floats) -> bool:
    """Take in the newest tick, and smooth the one `LOOK_AHEAD_S` before it, if there is one yet."""
    s = state[0]
    newest, reach = s.ticks - 1, weights.shape[1] - 1
    if newest >= 2 and s.noise_count and s.tick_s < 0.1:
        before, after = ticks[(newest - 2) % KEPT, LEVEL], ticks[newest % KEPT, LEVEL]
        spike = ticks[(newest - 1) % KEPT]
        if not min(before, after) - 4 * s.noise_us <= spike[LEVEL] <= max(before, after) + 4 * s.noise_us:
            spike[LEVEL] = (before + after) / 2

    # A third difference of short means hears noise near 2 Hz, and little of a response.
    group = max(1, round(0.15 / s.tick_s))
    if s.ticks >= 4 * group:
        third = 0.0
        for back in range(group):
            at = newest - back
            third += ticks[at % KEPT, LEVEL] - ticks[(at - 3 * group) % KEPT, LEVEL]
            third -= 3 * (ticks[(at - group) % KEPT, LEVEL] - ticks[(at - 2 * group) % KEPT, LEVEL])
        noise_us = 1.27 * abs(third) / math.sqrt(20 * group)
        s.noise_count += 1
        if s.noise_count * s.tick_s > 2.0:
            noise_us = min(noise_us, 3.5 * s.noise_us + 1e-4)
        # Noise that sets in must be heard quickly, or it would pass for responses.
        s.noise_us += (noise_us - s.noise_us) * max(1 / s.noise_count, s.tick_s / NOISE_MEMORY_S)
    if newest < 2 * reach:
        return False

    width_s = (s.noise_us**2 * s.tick_s / (4 * math.sqrt(math.pi) * WANTED_SLOPE_NOISE**2)) ** (1 / 3)
    width_s = min(max(width_s, NARROWEST_S, 0.6 * s.tick_s), max(WIDEST_S, s.tick_s))
    if abs(width_s - s.width_s) > 0.02 * width_s and (not s.is_rising or s.width_s == 0):
        s.width_s = width_s
        total = moment = 0.0
        for step in range(reach + 1):
            weights[0, step] = math.exp(-0.5 * (step * s.tick_s / width_s) ** 2) * (1.0 if step else 0.5)
            total += 2 * weights[0, step]
            moment += 2 * step * step * s.tick_s * weights[0, step]
        for step in range(reach + 1):
            weights[1, step] = step * weights[0, step] / moment
            weights[0, step] /= total
    centre = newest - reach
    smooth = slope = gain = 0.0
    for step in range(reach + 1):
        after, before = ticks[(centre + step) % KEPT, LEVEL], ticks[(centre - step) % KEPT, LEVEL]
        smooth += weights[0, step] * (after + before)
        slope += weights[1, step] * (after - before)
        gain += 2 * weights[1, step] ** 2
    ticks[centre % KEPT, SLOPE], ticks[centre % KEPT, SMOOTH] = slope, smooth
    s.slope_noise = max(s.noise_us * math.sqrt(gain), 5e-4)
    if centre == reach:
        s.floor, s.foot, s.quiet_from = slope, centre, centre
    return True


@kernel
def _follow(state: State, ticks: Floats, tick: int, now_s: float, found: Floats) -> None:
    s = state[0]
    slope = ticks[tick % KEPT, SLOPE]
    if not s.is_rising:
        _await_recovery(state, ticks, tick, now_s, found)
        # The fall after a response flattens by itself, and that is no new response.
        s.floor += s.tick_s * (max(-s.floor, 0.0) / FASTEST_RECOVERY_S + s.slope_noise + 0.002)
        if slope <= s.floor:
            s.floor, s.foot = slope, tick
        elif slope > s.floor + START * s.slope_noise:
            _begin(state, ticks, max(s.foot, tick - KEPT // 4), tick, False)
        return

    excess = slope - _background(state, tick)
    s.area_us += excess * s.tick_s
    has_dipped = s.dip < DIP * s.height and s.height - s.dip > SPLIT * s.slope_noise
    if has_dipped and slope - ticks[s.dip_tick % KEPT, SLOPE] > max(SPLIT * s.slope_noise, 0.05 * s.height):
        _end(state, ticks, s.dip_tick, s.dip, s.dip_area_us, tick, now_s, found)
        _begin(state, ticks, s.dip_tick, tick, True)
        return
    if excess > s.height:
        s.height, s.top = excess, tick
    if excess < s.dip or s.top == tick:
        s.dip, s.dip_tick, s.dip_area_us = excess, tick, s.area_us
    if excess < END * s.height or (tick - s.foot) * s.tick_s > LONGEST_RISE_S:
        _end(state, ticks, tick, excess, s.area_us, tick, now_s, found)
        s.is_rising, s.floor, s.foot = 0, slope, tick


@kernel
def _begin(state: State, ticks: Floats, foot: int, tick: int, is_split: bool) -> None:
    """Start a response at `foot`, with a line through the slopes before it as its background."""
    s = state[0]
    first = max(foot - round(BEFORE_S / s.tick_s), min(foot, s.quiet_from))
    # Close after a response the slope still curves, so only the last stretch foretells it.
    first = max(first, foot - max(1, (foot - s.quiet_from) // 3)) if first < foot else foot
    count = foot - first + 1
    mean = trend = spread = 0.0
    for at in range(first, foot + 1):
        offset_s = (at - (first + foot) / 2) * s.tick_s
        mean += ticks[at % KEPT, SLOPE] / count
        trend += ticks[at % KEPT, SLOPE] * offset_s
        spread += offset_s**2
    bend = trend / spread if spread else 0.0
    half_s = (count - 1) * s.tick_s / 2
    change = (2 * bend * half_s) ** 2
    s.bend = bend * change / (change + (4 * s.slope_noise) ** 2)
    s.base = mean + s.bend * half_s
    if is_split:
        s.bend = min(s.bend, -s.base / BEND_S)
    s.is_rising, s.is_split, s.foot = 1, is_split, foot
    s.area_us, s.height, s.top = 0.0, 0.0, tick
    for at in range(foot + 1, tick + 1):
        excess = ticks[at % KEPT, SLOPE] - _background(state, at)
        s.area_us += excess * s.tick_s
        s.height = max(s.height, excess)
    s.dip, s.dip_tick, s.dip_area_us = s.height, tick, s.area_us


@kernel
def _background(state: State, tick: int) -> float:
    s = state[0]
    since_s = (tick - s.foot) * s.tick_s
    lasts_s = RELAX_S if s.bend > 0 else BEND_S
    change = s.bend * lasts_s * (1 - math.exp(-since_s / lasts_s))
    return s.base + min(change, max(-s.base, 0.0))


@kernel
def _end(
    state: State,
    ticks: Floats,
    last: int,
    excess: float,
    area_us: float,
    tick: int,
    now_s: float,
    found: Floats,
) -> None:
    """Report the hump that was followed up to `last`, if it is a response."""
    s = state[0]
    fall = ticks[s.top % KEPT, SLOPE] - ticks[last % KEPT, SLOPE]
    if s.height < HEIGHT * s.slope_noise or fall < max(FALL * s.slope_noise, 0.3 * s.height):
        return
    # The rest of the hump is taken to fall as its last part did.
    left_s = excess * (last - s.top) * s.tick_s / (s.height - excess)
    left_s = min(left_s, 0.6)
    amplitude_us = area_us + excess * (left_s - s.tick_s) / 2
    s.quiet_from = s.top
    if amplitude_us < s.threshold_us:
        return
    onset, risen_us = s.foot, 0.0
    while onset < s.top - 1 and risen_us < 0.03 * amplitude_us:
        onset += 1
        risen_us += (ticks[onset % KEPT, SLOPE] - _background(state, onset)) * s.tick_s
    tick_time_s = now_s - s.lag_s
    peak_s = tick_time_s - (tick - last) * s.tick_s + left_s
    row = found[s.found]
    row[PEAK_S], row[DETECTED_S], row[AMPLITUDE_US] = peak_s, now_s, amplitude_us
    row[ONSET_S], row[HALF_RECOVERY_S] = min(tick_time_s - (tick - onset) * s.tick_s, peak_s), math.nan
    s.found += 1
    s.recovering_s, s.half_us = peak_s, ticks[last % KEPT, SMOOTH] + excess * left_s / 2 - amplitude_us / 2


@kernel
def _await_recovery(state: State, ticks: Floats, tick: int, now_s: float, found: Floats) -> None:
    s = state[0]
    since_s = now_s - s.lag_s - s.recovering_s
    if 0 < since_s < LONGEST_RECOVERY_S and ticks[tick % KEPT, SMOOTH] <= s.half_us:
        row = found[s.found]
        row[PEAK_S], row[DETECTED_S], row[HALF_RECOVERY_S] = s.recovering_s, now_s, since_s
        s.found += 1
        s.recovering_s = math.nan
