"""Simulated hearts and chests for the tests of their stages."""

import numpy as np

from affectscope.acquisition.simulator import Simulator
from affectscope.stream.signals import PHYSIOLOGY
from tests.features.tracks import run_signal

KINDS = {"ecg": "beat", "ppg": "pulse", "rsp": "breath"}


def simulate(signal, duration_s, rate_hz, faults=(), **options):
    """One signal's values, the true times of its events, and the whole truth."""
    simulator = Simulator(1, rate_hz=rate_hz, **options)
    for fault in faults:
        simulator.inject(fault)
    amplifier = next(chunk for chunk in simulator.advance(duration_s) if chunk.stream_id == 1)
    truth = simulator.truth
    true_s = {"ecg": truth.beats_s, "ppg": truth.pulses_s, "rsp": [breath.peak_s for breath in truth.breaths]}
    return amplifier.values[:, list(PHYSIOLOGY).index(signal)].astype(float), np.array(true_s[signal]), truth


def detect(signal, values, rate_hz):
    """The times of the events, and how late each was known."""
    events = [event for event in run_signal(signal, values, rate_hz)[1] if event.kind == KINDS[signal]]
    times_s = np.array([event.time_s for event in events])
    return times_s, np.array([event.detected_s for event in events]) - times_s


def gaussian_train(peaks_s, waves, rate_hz=250):
    """The same Gaussian waves, each (offset, width, height), around every peak, with a little noise."""
    times_s = np.arange(0, peaks_s[-1] + 1, 1 / rate_hz)
    values = np.random.default_rng(0).normal(0, 0.005, len(times_s))
    for peak_s in peaks_s:
        near = slice(*np.searchsorted(times_s, [peak_s - 1, peak_s + 1]))
        for offset_s, width_s, height in waves:
            values[near] += height * np.exp(-0.5 * ((times_s[near] - peak_s - offset_s) / width_s) ** 2)
    return values
