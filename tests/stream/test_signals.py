import numpy as np
import pytest

from affectscope.errors import AffectscopeError
from affectscope.stream.messages import Source
from affectscope.stream.signals import signal_name, unit_converter


@pytest.mark.parametrize(
    ("signal", "unit", "raw", "expected"),
    [
        ("eda", "μsiemens", 5, 5),
        ("eda", "kOhms", 200, 5),
        ("eda", "kΩ", 200, 5),
        ("eda", "S", 5e-6, 5),
        ("skt", "°F", 89.6, 32),
        ("ecg", "anything", 3, 3),
    ],
)
def test_values_reach_the_standard_unit(signal, unit, raw, expected):
    assert unit_converter(signal, Source(1, 0, unit))(np.array([raw]))[0] == pytest.approx(expected)


def test_gain_and_offset_come_before_the_unit():
    assert unit_converter("eda", Source(1, 0, "kohm", gain=10, offset=50))(np.array([5]))[0] == 10


def test_mistakes_name_the_choices():
    with pytest.raises(AffectscopeError, match="kΩ"):
        unit_converter("eda", Source(1, 0, "Volts"))
    with pytest.raises(AffectscopeError, match="emg_zygo"):
        signal_name("eeg")
    assert signal_name("GSR") == "eda"
