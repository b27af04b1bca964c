"""The stages of the ECG, the pulse and breathing."""

from affectscope.features.ecg import BeatDetector, BeatMeasures
from affectscope.features.heart import HeartRate, PulseArrival
from affectscope.features.ppg import PulseDetector, PulseMeasures
from affectscope.features.rsp import BreathDetector, BreathMeasures

STAGES = {
    "ecg": [BeatDetector, BeatMeasures],
    "ppg": [PulseDetector, PulseMeasures],
    "rsp": [BreathDetector, BreathMeasures],
}
FRAME_STAGES = [HeartRate, PulseArrival]
