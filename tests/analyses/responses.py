"""Responses with known parameters."""

import numpy as np

from affectscope.features.lim.curve import LimCurve, Response

TIMES_S = np.arange(200) / 20


def random_curve(random, overlapping=False):
    """A response of 0.1 to 2 µS on the tail of an earlier one, and perhaps a second 1.5 to 4 s later."""
    tonic_us, tail_us, rise_s, decay_s, onset_s = random.uniform([2, 0, 0.5, 1.5, 0.8], [15, 0.5, 2.2, 7, 3])
    curve = LimCurve(tonic_us, tail_us, rise_s, decay_s, ())
    gain_us = 0.1 * 20 ** random.random() / curve.height_us(Response(onset_s, 1.0))
    second = Response(onset_s + random.uniform(1.5, 4), gain_us * random.uniform(0.5, 1.5))
    return curve._replace(responses=(Response(onset_s, gain_us), second)[: 1 + overlapping])


def printed_curve(times_s, tonic, tail, rise, decay, onset, gain):
    """Lim's curve as it is usually printed."""
    since = np.maximum(times_s - onset, 1e-12)
    response = gain * np.exp(-since / decay) / (1 + (since / rise) ** -2) ** 2
    return tonic + tail * np.exp(-times_s / decay) + response


def conductance(times_s, onsets_s, gains_us):
    """A level of 5 µS with some noise, and a response 1.5 s after each onset."""
    responses = tuple(
        Response(onset_s + 1.5, gain_us) for onset_s, gain_us in zip(onsets_s, gains_us, strict=True)
    )
    noise_us = np.random.default_rng(0).normal(0, 0.002, len(times_s))
    return LimCurve(5.0, 0.0, 1.0, 3.0, responses).at(times_s) + noise_us
