import numpy as np
import pytest
from scipy import signal

from affectscope.stream import filters
from affectscope.stream.decimate import Decimator
from affectscope.stream.grid import completed_frames


def on_grid(function, rate_hz, duration_s=20):
    times_s = np.arange(int(duration_s * rate_hz)) / rate_hz
    frame_times_s, ends = completed_frames(times_s, 1 / rate_hz, 0)
    decimator = Decimator(rate_hz)
    return frame_times_s, decimator.process(function(times_s), ends), decimator


@pytest.mark.parametrize("rate_hz", [2000, 1000, 256, 51.2, 20, 4])
def test_a_frame_sees_the_last_sample_at_or_before_it(rate_hz):
    times_s = 1234.5 + np.arange(int(10 * rate_hz)) / rate_hz
    frame_times_s, ends = completed_frames(times_s, 1 / rate_hz, 24690)
    assert len(frame_times_s) == 200
    assert np.array_equal(ends, np.searchsorted(times_s, frame_times_s + 1e-6))


@pytest.mark.parametrize("rate_hz", [1000, 256, 51.2, 4])
def test_a_ramp_comes_out_late_by_the_stated_delay(rate_hz):
    times_s, values, decimator = on_grid(lambda times_s: 5 + times_s, rate_hz)
    extra_delay_s = (5 + times_s - values)[100:] - decimator.delay_s
    assert decimator.delay_s < 0.12
    assert extra_delay_s.min() > -1e-3
    assert extra_delay_s.max() < 1 / rate_hz


@pytest.mark.parametrize("rate_hz", [1000, 256, 51.2])
@pytest.mark.parametrize("tone_hz", [13.1, 19.7, 24.3])
def test_what_would_alias_is_removed(rate_hz, tone_hz):
    _, values, _ = on_grid(lambda times_s: np.sin(2 * np.pi * tone_hz * times_s), rate_hz)
    assert np.abs(values[60:]).max() < 0.01


def test_a_start_makes_no_transient():
    _, values, _ = on_grid(lambda times_s: np.full(len(times_s), 12.0), 1000)
    np.testing.assert_allclose(values, 12.0, rtol=1e-9)


@pytest.mark.parametrize(("design", "kind"), [(filters.low_pass, "lowpass"), (filters.high_pass, "highpass")])
@pytest.mark.parametrize("order", [2, 4, 6])
def test_filters_equal_scipys(design, kind, order):
    noise = np.random.default_rng(0).normal(size=500)
    sections = design(7.0, 250.0, order)
    expected = signal.sosfilt(signal.butter(order, 7.0, kind, fs=250.0, output="sos"), noise)
    np.testing.assert_allclose(
        [filters.filter_sample(sections, value) for value in noise], expected, atol=1e-10
    )
