import numpy as np

from affectscope.stream.markers import Marker, TriggerChannel, stream_markers
from affectscope.stream.messages import Channel, Role, StreamHeader
from affectscope.stream.trials import TrialRules, TrialTable, trial_at


def trials_of(*markers, rules=None):
    table = TrialTable(rules or TrialRules())
    for time_s, text in markers:
        table.add(Marker(time_s, text))
    unpaired = table.finish(100)
    return table.trials, [marker.text for marker in unpaired]


def spans(trials):
    return [(trial.stimulus, trial.onset_s, trial.end_s) for trial in trials]


def test_a_marker_starts_a_trial_that_lasts_until_the_next():
    trials, _ = trials_of((0, "Baseline"), (10, "practice_1"), (20, "scary_2"), (30, "rest"))
    assert spans(trials) == [
        ("Baseline", 0, 10),
        ("practice_1", 10, 20),
        ("scary_2", 20, 30),
        ("rest", 30, 100),
    ]
    assert [trial.condition for trial in trials] == ["Baseline", "practice", "scary", "rest"]
    assert (trials[0].is_baseline, trials[1].is_practice, trials[2].is_rest, trials[3].is_rest) == (
        1,
        1,
        0,
        1,
    )


def test_start_and_end_pair_up_and_the_unpaired_are_named():
    trials, unpaired = trials_of(
        (0, "a_start"), (5, "a_end"), (10, "b_start"), (20, "c_start"), (25, "c_end"), (30, "d_end")
    )
    assert spans(trials) == [("a", 0, 5), ("b", 10, 20), ("c", 20, 25)]
    assert unpaired == ["b_start", "d_end"]
    assert trial_at(trials, np.array([0, 5, 19.9, 20, 26])).tolist() == [0, -1, 1, 2, -1]


def test_rules_ignore_markers_and_name_conditions():
    rules = TrialRules(ignore=("key*",), conditions={"1?": "pleasant"})
    trials, _ = trials_of((0, "12"), (5, "KeyPress"), (10, "21"), rules=rules)
    assert [(trial.condition, trial.duration_s) for trial in trials] == [("pleasant", 10), ("21", 90)]


def test_notes_keys_and_zeros_start_no_trial():
    def starts_trial(name, value, **fields):
        header = StreamHeader(1, name, (Channel(),), 0, **fields)
        return stream_markers(header, np.zeros(1), np.array([[value]], object))[0].is_trial_marker

    assert starts_trial("PsychoPy", b"go", format="string")
    assert not starts_trial("Keyboard", b"A pressed", format="string")
    assert not starts_trial("Notes", b"coughed", format="string", role=Role.NOTES)
    assert not starts_trial("Codes", 0, format="int32")


def test_a_trigger_line_gives_the_same_markers_in_any_chunks():
    codes = np.array([0, 0, 1, 3, 3, 3, 0, 0, np.nan, 0, 7, 7, 0, 5, 0, 0])
    times_s = np.arange(len(codes), dtype=float)
    for size in (1, 2, 5, 16):
        trigger = TriggerChannel("amp")
        markers = [
            marker
            for start in range(0, len(codes), size)
            for marker in trigger.markers(times_s[start : start + size], codes[start : start + size])
        ]
        assert [(each.time_s, each.text, each.is_trial_marker) for each in markers] == [
            (3, "3", True),
            (6, "0", False),
            (10, "7", True),
            (12, "0", False),
            (13, "5", True),
            (14, "0", False),
        ]
