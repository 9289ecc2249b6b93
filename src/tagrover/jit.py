"""How every Numba kernel is compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# All of LLVM's fast-math but the assumption that no value is NaN or infinite: both mean something in our data.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk for later runs."""
    return cast(Function, numba.njit(cache=True, fastmath=_FAST_MATH, error_model="numpy", nogil=True)(function))
