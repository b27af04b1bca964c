"""NeuroKit2's leanest way to the same measures. As a script, it processes a CSV file."""

import sys

import neurokit2 as nk
import pandas as pd


def lean_path(signals, rate_hz=1000):
    nk.ecg_findpeaks(nk.ecg_clean(signals["ecg"], rate_hz), rate_hz)
    nk.ppg_findpeaks(nk.ppg_clean(signals["ppg"], rate_hz), rate_hz)
    nk.rsp_findpeaks(nk.rsp_clean(signals["rsp"], rate_hz), rate_hz)
    phasic = nk.eda_phasic(nk.eda_clean(signals["eda"], rate_hz), rate_hz)
    nk.eda_findpeaks(phasic["EDA_Phasic"].to_numpy(), rate_hz)
    for muscle in ("emg_zygo", "emg_coru", "emg_trap"):
        nk.emg_amplitude(signals[muscle])


if __name__ == "__main__":
    lean_path({name: column.to_numpy() for name, column in pd.read_csv(sys.argv[1]).items()})
