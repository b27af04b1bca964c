"""Delay, CPU, memory and capacity over real LSL. Each function returns rows of the speed table.

The sender is a simulated amplifier with eight channels at 1000 Hz, pushed every 10 ms, beside a joystick
and markers. Call `tests.loopback.use_loopback_only()` first.
"""

import contextlib
import sys
import tempfile
import time

import numpy as np
import psutil

from affectscope.acquisition.lsl.library import local_clock
from benchmarks.live_rig import Listener, Monitor, cpu_s, memory_mb
from benchmarks.table import HEADING, Row
from tests.loopback import use_loopback_only
from tests.session.lab import AMPLIFIER, JOYSTICK, MARKERS, Lab, audit, wait_until

PEERS = [sys.executable, "-m", "benchmarks.live_peers"]
PUSH_EVERY_S = 0.01
SETTLE_S = 5.0


@contextlib.contextmanager
def usual_lab(tick_s=PUSH_EVERY_S, wait=False):
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        sender = lab.sender(AMPLIFIER, JOYSTICK, MARKERS, tick_s=tick_s, wait=wait)
        yield lab, sender


def _delays_ms(lab, sender, name, duration_s):
    with contextlib.closing(Listener(name)) as listener:
        wait_until(lambda: listener.has_prediction, "a prediction")
        time.sleep(SETTLE_S)
        start_s = local_clock()
        time.sleep(duration_s)
    sender.end()
    frames_s, delays_ms = listener.delays(lab)
    return np.percentile(delays_ms[frames_s > start_s], [50, 99])


def latency(duration_s=60.0):
    with usual_lab() as (lab, sender):
        lab.start([*PEERS, "relay"])
        floor = _delays_ms(lab, sender, "Relay", duration_s)
    with usual_lab() as (lab, sender):
        lab.command("record", "--out", lab.folder / "delay.xdf", "--publish")
        recording = _delays_ms(lab, sender, "Affectscope", duration_s)
    with usual_lab() as (lab, sender), contextlib.closing(Monitor(lab, lab.folder / "delay.xdf")):
        windowed = _delays_ms(lab, sender, "Affectscope", duration_s)
    text = "median {:.2f} ms, 99% within {:.2f} ms".format
    return [
        Row(
            f"From a frame's last sample to its prediction in another process, {how}",
            text(*delays),
            f"a bare relay: {text(*floor)}",
            "median 2.5 ms, 99% within 5 ms",
            bool(delays[0] <= 2.5 and delays[1] <= 5),
        )
        for how, delays in (("under `record`", recording), ("recording with the window open", windowed))
    ]


def receiving(duration_s=20.0):
    shares = {}
    with usual_lab() as (lab, _):
        for way in ("ours", "pylsl", "mne"):
            peer = lab.start([*PEERS, "receive", way, duration_s])
            peer.expect("result")
            share, count = next(line for line in peer.lines if line.startswith("result")).split()[1:]
            peer.kill()
            if int(count) < 0.98 * duration_s * AMPLIFIER["rate"]:
                raise RuntimeError(f"{way} received only {count} samples")
            shares[way] = float(share)
    return [
        Row(
            "Receiving and buffering, every 50 ms",
            f"{shares['ours']:.2%} of a core",
            f"MNE-LSL's `StreamLSL` {shares['mne']:.2%}; bare pylsl {shares['pylsl']:.2%}",
            "half of MNE-LSL's, or within 20% of bare pylsl",
            shares["ours"] <= max(shares["mne"] / 2, 1.2 * shares["pylsl"]),
        )
    ]


def _cost(recorder, duration_s):
    process = psutil.Process(recorder.process.pid)
    time.sleep(2 * SETTLE_S)
    start_s, peak_mb = cpu_s(process), 0.0
    for _ in range(int(duration_s)):
        time.sleep(1.0)
        peak_mb = max(peak_mb, memory_mb(process))
    return (cpu_s(process) - start_s) / int(duration_s), peak_mb


def record_process(duration_s=30.0):
    rows = []
    for how, tick_s in (("every 10 ms", PUSH_EVERY_S), ("sample by sample", 0.001)):
        with usual_lab(tick_s) as (lab, _):
            recorder = lab.command("record", "--out", lab.folder / "cost.xdf", "--publish")
            recorder.expect("; valence")
            share, peak_mb = _cost(recorder, duration_s)
        work, ours = (
            f"The whole `record --publish` process, sent {how}",
            f"{share:.1%} of a core, {peak_mb:.0f} MB",
        )
        rows.append(Row(work, ours, "", "under 5% and 200 MB", share < 0.05 and peak_mb < 200))
    return rows


def capacity(duration_s=20.0):
    with usual_lab(wait=True) as (lab, sender):
        path = lab.folder / "wide.xdf"
        wide = lab.sender({"name": "Wide", "labels": 256, "rate": 10_000})
        recorder = lab.command("record", "--out", path)
        wide.expect("sending")
        share, peak_mb = _cost(recorder, duration_s)
        wide.end()
        sender.end()
        recorder.interrupt()
        sent, stored, *_ = np.sum(list(audit(lab, path).values()), axis=0)
    ours = f"{stored:,} of {sent:,} samples stored bit for bit; {share:.0%} of a core, {peak_mb:.0f} MB"
    return [
        Row("256 channels at 10 kHz beside the usual streams", ours, "", "nothing lost", bool(stored == sent))
    ]


if __name__ == "__main__":
    use_loopback_only()
    print(HEADING)
    benchmarks = {each.__name__: each for each in (latency, receiving, record_process, capacity)}
    for name in sys.argv[1:] or benchmarks:
        print(*(row.markdown() for row in benchmarks[name]()), sep="\n", flush=True)
