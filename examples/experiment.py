"""Runs a short block: starts the recording, marks each trial, and reads the prediction at its end.

First:  affectscope record --remote --publish
Then:   python experiment.py [PARTICIPANT [TRIAL_SECONDS [PORT]]]
"""

import socket
import sys
import time

import pylsl

participant = sys.argv[1] if len(sys.argv) > 1 else "P01"
trial_s = float(sys.argv[2]) if len(sys.argv) > 2 else 20.0
port = int(sys.argv[3]) if len(sys.argv) > 3 else 22345

markers = pylsl.StreamOutlet(pylsl.StreamInfo("TaskMarkers", "Markers", 1, 0, "string", "films"))
found = pylsl.resolve_bypred(f"name='Affectscope' and hostname='{socket.gethostname()}'", timeout=30)
if not found or not markers.wait_for_consumers(30):  # a marker that nobody listens to is lost
    sys.exit("Start `affectscope record --remote --publish` first.")
predictions = pylsl.StreamInlet(found[0])
predictions.open_stream()

with socket.create_connection(("localhost", port)) as recorder:

    def tell(command):
        recorder.sendall(command.encode() + b"\n")
        recorder.recv(2)  # OK: it has been done

    tell(f"filename {{participant:{participant}}} {{task:films}}")
    tell("start")
    for stimulus in ("baseline", "spider1", "beach1"):
        markers.push_sample([f"{stimulus}_start"])
        time.sleep(trial_s)  # show the stimulus here
        markers.push_sample([f"{stimulus}_end"])
        frames, _ = predictions.pull_chunk(max_samples=100_000)
        valence, arousal = frames[-1][:2] if frames else (float("nan"),) * 2  # NaN: withheld
        print(f"{stimulus}: valence {valence:.1f}, arousal {arousal:.1f}")
    tell("stop")
