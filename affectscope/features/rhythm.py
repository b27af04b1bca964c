"""Decides which candidate waves are events, from their size, their shape and the rhythm that they make.

Each candidate has evidence for or against it, and each interval a cost for straying from the recent
ones. The best-scoring sequence wins. A clear candidate is settled at once; a doubtful one waits for
the waves after it.
"""

import math
from dataclasses import asdict, dataclass

import numpy as np

from affectscope.features.candidates import (
    HEIGHT,
    KNOWN,
    LIKENESS,
    NOISE,
    ROW_WIDTH,
    TIME,
    quantile,
)
from affectscope.stream.arrays import Floats, State, kernel, new_state

_MOST_WAITING = 32
_RECENT = 9
_SCORE, _BEFORE = ROW_WIDTH, ROW_WIDTH + 1


@dataclass(frozen=True)
class RhythmRules:
    shortest_s: float  # between two events
    learning_s: float  # watched before the first decision
    patience_s: float  # without an event, before sizes are learnt afresh
    even_size: float  # the share of the usual height that speaks neither for nor against a wave
    full_size: float  # more than this is no further evidence
    size_weight: float
    even_contrast: float  # likewise, for height over the background
    contrast_weight: float
    even_likeness: float
    likeness_weight: float
    early_weight: float
    late_weight: float
    echo_s: float  # a smaller wave this soon after an event is likely to be part of it
    echo_weight: float
    margin: float  # the lead that settles a candidate at once


class Rhythm:
    def __init__(self, rules: RhythmRules) -> None:
        self._rules = new_state(**{name: float(value) for name, value in asdict(rules).items()})
        self._waiting = np.zeros((_MOST_WAITING + 1, ROW_WIDTH + 2))
        self._recent = np.zeros((3, _RECENT))
        self._state = new_state(
            height=0.0,
            interval_s=0.0,
            spread=0.0,
            heights=0,
            intervals=0,
            waiting=0,
            last_s=0.0,
            last_height=0.0,
            learn_at_s=0.0,
        )
        self.restart()

    def restart(self) -> None:
        """Forget the last event and the doubtful waves, but not the usual height and interval."""
        self._state["waiting"] = 0
        self._state["last_s"] = self._state["learn_at_s"] = math.nan

    def decide(self, rows: Floats) -> tuple[Floats, Floats]:
        """The rows that are events, known when they were settled, and the usual height at each given row."""
        return _decide(self._state, self._rules, self._waiting, self._recent, rows)


@kernel
def _decide(
    state: State, rules: State, waiting: Floats, recent: Floats, rows: Floats
) -> tuple[Floats, Floats]:
    s, rule = state[0], rules[0]
    events = np.empty((len(rows) + _MOST_WAITING, ROW_WIDTH))
    heights = np.empty(len(rows))
    count = 0
    for row in range(len(rows)):
        now_s, is_wave = rows[row, TIME], rows[row, HEIGHT] > 0
        if math.isnan(s.learn_at_s):
            s.learn_at_s = rows[row, KNOWN] + rule.learning_s
        if is_wave:
            for field in range(ROW_WIDTH):
                waiting[s.waiting, field] = rows[row, field]
            s.waiting += 1
        if rows[row, KNOWN] >= s.learn_at_s and s.waiting:
            _learn(state, waiting, recent)
            s.learn_at_s = rows[row, KNOWN] + rule.patience_s
        while s.heights and s.waiting:
            first, lead = _best_sequence(state, rules, waiting, now_s, is_wave)
            is_overdue = now_s - waiting[max(0, first), TIME] > max(1.5 * s.interval_s, 3 * rule.shortest_s)
            if first < 0 or not (lead > rule.margin or is_overdue):
                break
            for field in range(ROW_WIDTH):
                events[count, field] = waiting[first, field]
            events[count, KNOWN] = rows[row, KNOWN]
            count += 1
            _accept(state, recent, waiting[first, TIME], waiting[first, HEIGHT])
            s.learn_at_s = rows[row, KNOWN] + rule.patience_s
            _drop(state, waiting, first + 1)
        while s.waiting and (s.waiting >= _MOST_WAITING or now_s - waiting[0, TIME] > 1.2 * rule.learning_s):
            _drop(state, waiting, 1)
        heights[row] = s.height
    return events[:count], heights


@kernel
def _best_sequence(
    state: State, rules: State, waiting: Floats, now_s: float, is_wave: bool
) -> tuple[int, float]:
    """The first wave of the best sequence (-1 for none), and that sequence's lead if it ends with a new wave."""
    s, rule = state[0], rules[0]
    for wave in range(s.waiting):
        height = waiting[wave, HEIGHT]
        evidence = rule.size_weight * math.log(min(height / s.height, rule.full_size) / rule.even_size)
        evidence += rule.contrast_weight * min(
            1.0, math.log(height / waiting[wave, NOISE] / rule.even_contrast)
        )
        evidence += rule.likeness_weight * (max(waiting[wave, LIKENESS], 0.5) - rule.even_likeness)
        waiting[wave, _SCORE], waiting[wave, _BEFORE] = -math.inf, -1
        for before in range(-1, wave if evidence > -8 else -1):
            score, time_s, earlier_height = 0.0, s.last_s, s.last_height
            if before >= 0:
                score, time_s, earlier_height = (
                    waiting[before, _SCORE],
                    waiting[before, TIME],
                    waiting[before, HEIGHT],
                )
            interval_s = waiting[wave, TIME] - time_s
            if interval_s < rule.shortest_s or score == -math.inf:
                continue
            score += evidence - _interval_cost(state, rules, interval_s)
            if interval_s < rule.echo_s:
                score -= rule.echo_weight * abs(math.log(earlier_height / height))
            if score > waiting[wave, _SCORE]:
                waiting[wave, _SCORE], waiting[wave, _BEFORE] = score, before
    best, best_score, second_score = -1, -math.inf, -math.inf
    for wave in range(-1, s.waiting):
        score, time_s = (waiting[wave, _SCORE], waiting[wave, TIME]) if wave >= 0 else (0.0, s.last_s)
        if score > -math.inf:
            score -= _interval_cost(state, rules, max(now_s - time_s + 0.5 * s.interval_s, s.interval_s))
        if score > best_score:
            best, best_score, second_score = wave, score, best_score
        else:
            second_score = max(second_score, score)
    lead = best_score - second_score if is_wave and best == s.waiting - 1 else 0.0
    while best >= 0 and waiting[best, _BEFORE] >= 0:
        best = int(waiting[best, _BEFORE])
    return best, lead


@kernel
def _interval_cost(state: State, rules: State, interval_s: float) -> float:
    s, rule = state[0], rules[0]
    if s.intervals < 3 or not interval_s > 0:
        return 0.0
    stray = math.log(interval_s / s.interval_s)
    weight = rule.early_weight if stray < 0 else rule.late_weight
    return weight * math.log1p((min(stray, 0.8) / s.spread) ** 2)


@kernel
def _accept(state: State, recent: Floats, time_s: float, height: float) -> None:
    s = state[0]
    recent[0, s.heights % _RECENT] = height
    s.heights += 1
    s.height = quantile(recent[0], min(s.heights, _RECENT), 0.49)
    if not math.isnan(s.last_s):
        recent[1, s.intervals % _RECENT] = time_s - s.last_s
        s.intervals += 1
        count = min(s.intervals, _RECENT)
        s.interval_s = quantile(recent[1], count, 0.5)
        for interval in range(count):
            recent[2, interval] = abs(recent[1, interval] / s.interval_s - 1)
        s.spread = 0.15 + quantile(recent[2], count, 0.5)
    s.last_s, s.last_height = time_s, height


@kernel
def _learn(state: State, waiting: Floats, recent: Floats) -> None:
    """Take the usual height from the two tallest waiting waves, of which one may be an artefact."""
    s = state[0]
    tallest = second = 0.0
    for wave in range(s.waiting):
        second = max(second, min(tallest, waiting[wave, HEIGHT]))
        tallest = max(tallest, waiting[wave, HEIGHT])
    s.height = max(second, 0.7 * tallest)
    s.heights, s.intervals, s.interval_s, s.last_s = 3, 0, 0.0, math.nan
    for slot in range(s.heights):
        recent[0, slot] = s.height


@kernel
def _drop(state: State, waiting: Floats, count: int) -> None:
    s = state[0]
    s.waiting -= count
    for wave in range(s.waiting):
        for field in range(ROW_WIDTH):
            waiting[wave, field] = waiting[wave + count, field]
