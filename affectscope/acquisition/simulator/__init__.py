"""A seeded, endless, simulated participant. It reads no clock and opens no socket."""

from affectscope.acquisition.simulator.faults import Fault, FaultKind
from affectscope.acquisition.simulator.streams import Simulator
from affectscope.acquisition.simulator.truth import Truth

__all__ = ["Fault", "FaultKind", "Simulator", "Truth"]
