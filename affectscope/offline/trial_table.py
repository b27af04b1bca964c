"""One row a trial: the table of `features --by trial`."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from affectscope.errors import AffectscopeError
from affectscope.features.quality import BAD
from affectscope.features.registry import public_columns
from affectscope.features.stage import Column, Event, Frames
from affectscope.offline.job import Job, Progress
from affectscope.offline.result_tables import frame_batches, time_column
from affectscope.stream.arrays import Floats
from affectscope.stream.grid import FRAME_RATE_HZ, SAME_TIME_S
from affectscope.stream.trials import Trial

# A mean over less of a trial than this would not stand for the trial.
LEAST_SHARE = 0.5


def trial_features(
    job: Job, signals: Collection[str] | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """Each feature's mean over each trial, raw and less its mean over the baseline trial."""
    columns = [
        each for each in public_columns(job.signals if signals is None else signals) if not each.labels
    ]
    is_quality = np.array([column.name.endswith("_quality") for column in columns])
    batches = []
    events: list[Event] = []
    for frames in frame_batches(job, columns, progress, events):
        # A quality's mean, once it is 1 for usable and 0 for bad, is the usable share.
        frames.values[:, is_quality] = frames.values[:, is_quality] < BAD
        batches.append(frames._replace(values=frames.values.astype(np.float32)))
    trials = job.trials
    if not trials:
        raise AffectscopeError(
            f"{job.recording.path} has no markers, so it has no trials. If a channel carries the codes, "
            "add --map trigger=CHANNEL."
        )
    means = np.array([_means(batches, trial, columns) for trial in trials])
    names = [column.name for column in columns]
    scale = np.ones_like(means)
    if "eda_quality" in names:
        # SCRs are counted in the trial itself. Their sum is set against the baseline's in an equal time.
        minutes = np.array([trial.duration_s / 60 for trial in trials]) * _usable(
            means[:, names.index("eda_quality")]
        )
        counts, sums_us = _scrs(events, trials)
        means[:, names.index("scr_rate_per_min")] = counts / minutes
        means[:, names.index("scr_amplitude_sum_us")] = sums_us / minutes
        scale[:, names.index("scr_amplitude_sum_us")] = minutes
    against = (means - _baseline_means(job, means)) * scale
    means *= scale

    table: dict[str, Any] = {
        "trial": np.arange(1, len(trials) + 1),
        "onset_s": time_column(job, np.array([trial.onset_s for trial in trials])),
        "duration_s": np.round([trial.duration_s for trial in trials], 6),
        "stimulus": [trial.stimulus for trial in trials],
        "condition": [trial.condition for trial in trials],
        "role": [_role(job, trial) for trial in trials],
    }
    for position, column in enumerate(columns):
        if is_quality[position]:
            table[column.name.replace("_quality", "_usable_share")] = means[:, position].astype(np.float32)
        else:
            table[column.name] = means[:, position].astype(np.float32)
            table[f"{column.name}_vs_baseline"] = against[:, position].astype(np.float32)
    return table


def _role(job: Job, trial: Trial) -> str:
    if trial.end_s <= job.record_start_s:
        return "lead-in"
    return (
        "practice"
        if trial.is_practice
        else "baseline"
        if trial.is_baseline
        else "rest"
        if trial.is_rest
        else "stimulus"
    )


def _usable(shares: Floats) -> Floats:
    return np.where(shares >= LEAST_SHARE, shares, np.nan)


def _scrs(events: Sequence[Event], trials: Sequence[Trial]) -> tuple[Floats, Floats]:
    """The number and the summed amplitude of the SCRs that begin in each trial."""
    scrs = [event for event in events if event.kind == "scr" and not event.amends]
    onsets_s = np.array([scr.details.get("onset_s", scr.time_s) for scr in scrs])
    amplitudes_us = np.array([scr.details.get("amplitude_us", 0.0) for scr in scrs])
    within = [amplitudes_us[(trial.onset_s <= onsets_s) & (onsets_s < trial.end_s)] for trial in trials]
    return np.array([len(each) for each in within]), np.array([each.sum() for each in within])


def _means(batches: Sequence[Frames], trial: Trial, columns: Sequence[Column]) -> Floats:
    bounds_s = [trial.onset_s - SAME_TIME_S, trial.end_s - SAME_TIME_S]
    parts = [(batch, slice(*np.searchsorted(batch.times_s, bounds_s))) for batch in batches]
    rows = np.concatenate([batch.values[part] for batch, part in parts])
    since_onset_s = np.concatenate([batch.times_s[part] for batch, part in parts]) - bounds_s[0]
    # A window that reaches back before the onset would mix in the trial before.
    windows_s = np.array([column.window_s for column in columns])
    rows[since_onset_s[:, None] < windows_s] = np.nan
    frames = np.maximum(1, max(len(rows), trial.duration_s * FRAME_RATE_HZ) - windows_s * FRAME_RATE_HZ)
    is_quality = np.array([column.name.endswith("_quality") for column in columns])
    known = np.where(is_quality, frames, np.isfinite(rows).sum(axis=0))
    means = np.nansum(rows, axis=0, dtype=np.float64) / np.maximum(known, 1)
    return np.where(known >= LEAST_SHARE * frames, means, np.nan)


def _baseline_means(job: Job, means: Floats) -> Floats:
    """For each trial, the means of the newest baseline up to it, or else of the first."""
    baselines = np.flatnonzero([trial.is_baseline for trial in job.trials])
    if len(baselines):
        newest = np.searchsorted(baselines, np.arange(len(means)), side="right") - 1
        return means[baselines[np.maximum(newest, 0)]]
    if job.options.baseline:
        names = ", ".join(list(dict.fromkeys(trial.stimulus for trial in job.trials))[:20])
        raise AffectscopeError(
            f"{job.recording.path} has no trial called {job.options.baseline!r}. It has: {names}."
        )
    return np.full_like(means, np.nan)
