"""Array types, and the two helpers that every compiled per-sample loop uses."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
State = NDArray[Any]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a loop on first use, and keep the machine code on disk."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def new_state(**fields: float) -> State:
    """One record of named numbers that a kernel updates in place, through `state[0]`."""
    layout = [(name, np.int64 if isinstance(value, int) else np.float64) for name, value in fields.items()]
    return np.array([tuple(fields.values())], dtype=np.dtype(layout, align=True))
