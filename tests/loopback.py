"""Keeps liblsl on loopback in tests and benchmarks, and stops them if it would not be."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

CONFIGURATION = """\
[ports]
IPv6 = disable
BasePort = {base_port}
PortRange = 64

[multicast]
ResolveScope = machine
MachineAddresses = {{127.0.0.1}}
ListenAddress = 127.0.0.1
Interfaces = {{127.0.0.1}}

[lab]
KnownPeers = {{127.0.0.1}}
SessionID = {session}
"""


def use_loopback_only():
    """Call before pylsl is imported. Child processes inherit the configuration and the private folders."""
    folder = Path(tempfile.mkdtemp(prefix="as-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    path = folder / "lsl_api.cfg"
    path.write_text(CONFIGURATION.format(base_port=17000 + 100 * worker, session=uuid.uuid4().hex))
    os.environ["LSLAPICFG"] = str(path)
    os.environ["AFFECTSCOPE_HOME"] = str(folder / "home")
    # liblsl falls back to broadcasting if it cannot read the file. This call loads it and opens no socket.
    probe = [sys.executable, "-c", "import pylsl; pylsl.protocol_version()"]
    log = subprocess.run(probe, capture_output=True, text=True, check=False).stderr
    if f"Configuration loaded from {path}" not in log:
        raise SystemExit(f"liblsl did not load the loopback-only configuration, so nothing was run.\n{log}")
