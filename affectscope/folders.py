"""Where Affectscope keeps its own files. `AFFECTSCOPE_HOME` moves them all into one folder."""

import os
from pathlib import Path
from typing import Literal

import platformdirs


def own_folder(kind: Literal["state", "cache", "config"]) -> Path:
    """A folder that only this user can open."""
    if home := os.environ.get("AFFECTSCOPE_HOME"):
        folder = Path(home) / kind
    else:
        folder = getattr(platformdirs.PlatformDirs("affectscope", appauthor=False), f"user_{kind}_path")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
