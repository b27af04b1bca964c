"""Two stages of a lab's own. Name this file in AFFECTSCOPE_STAGES, and every command runs them."""

import numpy as np

import affectscope


class EdaHighest:
    """Works on a signal's samples. What must outlast a block is kept on the instance."""

    def __init__(self, signal, settings):
        self.restart()

    @staticmethod
    def columns(signal):
        return (affectscope.Column("eda_highest_us", "the highest conductance since the last gap"),)

    def restart(self):
        self.highest_us = -np.inf

    def process(self, block):
        highest_us = np.maximum.accumulate(np.maximum(block.values, self.highest_us))
        self.highest_us = highest_us[-1]
        return affectscope.StageOutput(highest_us[block.frame_ends - 1, None], events=[])


class BeatsPerBreath:
    """Works on other features, 20 rows a second."""

    signals = ("rsp",)
    inputs = ("heart_rate_bpm", "breathing_rate_per_min")
    columns = (affectscope.Column("beats_per_breath", "heart rate over breathing rate"),)

    def process(self, times_s, inputs):
        return inputs[:, :1] / inputs[:, 1:]


affectscope.add_stage(EdaHighest, signal="eda")
affectscope.add_stage(BeatsPerBreath)
