import numpy as np
import pytest

from affectscope.acquisition.simulator import Fault, FaultKind, Simulator
from affectscope.errors import AffectscopeError
from affectscope.stream.markers import stream_markers
from affectscope.stream.trials import TrialRules, TrialTable

ECG, BVP, GSR, RSP, SKT, ZYGOMATICUS, CORRUGATOR, TRAPEZIUS = range(8)


def collect(simulator, steps_s):
    """Stamps and values of the amplifier, the joystick and the markers."""
    chunks = [chunk for step_s in steps_s for chunk in simulator.advance(step_s)]
    streams = [[chunk for chunk in chunks if chunk.stream_id == header.id] for header in simulator.headers]
    return [
        (np.concatenate([chunk.stamps_s for chunk in own]), np.concatenate([chunk.values for chunk in own]))
        for own in streams
    ]


def test_the_samples_depend_on_the_seed_and_not_on_the_steps():
    def run(seed, steps_s):
        simulator = Simulator(seed, start_s=500.0)
        for position, kind in enumerate(FaultKind):
            simulator.inject(Fault(kind, start_s=1.5 + 3 * position, duration_s=2.0))
        return collect(simulator, steps_s)

    whole = run(4, [50.0])
    for steps_s in ([0.05] * 1000, [0.0, 0.0004, 7.3, 0.6996, 42.0]):
        for stream, expected in zip(run(4, steps_s), whole, strict=True):
            np.testing.assert_array_equal(stream[0], expected[0])
            np.testing.assert_array_equal(stream[1], expected[1])
    assert whole[0][0][0] == 500.0
    assert not np.array_equal(run(5, [1.0])[0][1], whole[0][1][:1000])


def test_the_streams_have_cases_layout_and_say_that_they_are_simulated():
    amplifier, joystick, markers = headers = Simulator().headers
    assert all(header.simulated and "Simulated" in header.name for header in headers)
    labels = [channel.label for channel in amplifier.channels]
    assert labels == ["ecg", "bvp", "gsr", "rsp", "skt", "emg_zygo", "emg_coru", "emg_trap"]
    assert [channel.label for channel in joystick.channels] == ["valence", "arousal"]
    assert (amplifier.rate_hz, joystick.rate_hz, markers.rate_hz) == (1000, 20, 0)


def test_the_markers_make_a_baseline_then_stimuli_and_rests():
    simulator, table = Simulator(rate_hz=20), TrialTable(TrialRules())
    for marker in stream_markers(simulator.headers[2], *collect(simulator, [280])[2]):
        table.add(marker)
    assert table.trials[0].is_baseline
    assert [trial.is_rest for trial in table.trials] == [True, False] * 4 + [True]
    assert {trial.condition for trial in table.trials[1::2]} == {"amusing", "boring", "relaxing", "scary"}


def test_one_hidden_course_drives_the_ratings_and_the_body():
    simulator = Simulator(2, rate_hz=20)
    (times_s, values), (_, ratings), _ = collect(simulator, [1500])
    valence, arousal = simulator.affect(times_s).T
    beats_s = simulator.truth.beats_s
    rate_bpm = np.interp(times_s, beats_s[1:], 60 / np.diff(beats_s))
    for signal, cause, least in [
        (ratings[:, 0], valence, 0.95),
        (ratings[:, 1], arousal, 0.95),
        (rate_bpm, arousal, 0.6),
        (values[:, GSR], arousal, 0.4),
        (values[:, ZYGOMATICUS], valence, 0.2),
        (values[:, CORRUGATOR], -valence, 0.2),
    ]:
        assert np.corrcoef(signal, cause)[0, 1] > least
    assert 5 < values[:, GSR].min() < values[:, GSR].max() < 45


def test_the_truth_stands_where_the_waves_do():
    simulator = Simulator(3, start_s=100.0)
    times_s, values = collect(simulator, [200])[0]
    truth = simulator.truth

    def misses_s(channel, peaks_s, reach_s):
        windows = [np.flatnonzero(np.abs(times_s - peak_s) < reach_s) for peak_s in peaks_s]
        return np.abs([times_s[rows[values[rows, channel].argmax()]] for rows in windows] - np.array(peaks_s))

    assert misses_s(ECG, truth.beats_s, 0.2).max() < 0.003
    assert misses_s(BVP, truth.pulses_s, 0.2).max() < 0.025
    assert misses_s(RSP, [breath.peak_s for breath in truth.breaths], 1.0).max() < 0.2
    first = truth.scrs[0]
    before_us, after_us = np.interp([first.onset_s, first.peak_s], times_s, values[:, GSR])
    assert after_us - before_us == pytest.approx(first.amplitude_us, abs=0.05)
    assert truth.beats_s[-1] < times_s[-1] + 0.001


def test_raw_emg_has_the_envelope_as_its_rms():
    envelope, raw = (
        collect(Simulator(1, raw_emg=is_raw), [60])[0][1][:, TRAPEZIUS] for is_raw in (False, True)
    )
    rms_of_envelope, rms = (np.sqrt(np.mean(each.reshape(-1, 2000) ** 2, axis=1)) for each in (envelope, raw))
    np.testing.assert_allclose(rms, rms_of_envelope, rtol=0.15)
    assert abs(raw.mean()) < 0.1


@pytest.mark.parametrize("kind", [kind for kind in FaultKind if kind != FaultKind.GAP])
def test_a_fault_touches_only_its_own_signal_and_time(kind):
    simulator = Simulator()
    simulator.advance(2)
    simulator.inject(Fault(kind, "gsr", duration_s=3))
    changed = np.vstack([chunk.values for chunk in simulator.advance(6) if chunk.stream_id == 1])
    rows, channels = np.nonzero(changed != collect(Simulator(), [8])[0][1][2000:])
    assert set(channels) == {GSR}
    assert len(rows) >= 500
    assert rows.max() < 3000


def test_a_gap_loses_the_amplifiers_samples_until_it_is_cleared():
    simulator = Simulator()
    simulator.advance(1)
    simulator.inject(Fault("gap"))
    assert [chunk.stream_id for chunk in simulator.advance(1)] == [2]
    simulator.clear_faults()
    assert simulator.advance(1)[0].stamps_s[0] == 2.0


@pytest.mark.parametrize("fault", [Fault("rust"), Fault("flat", "eeg"), Fault("flat", "valence")])
def test_an_unknown_fault_is_refused_with_the_choices(fault):
    with pytest.raises(AffectscopeError, match="Choose from"):
        Simulator().inject(fault)
