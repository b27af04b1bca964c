"""Live valence and arousal from physiological signals."""

from affectscope.version import __version__

__all__ = ["__version__"]
