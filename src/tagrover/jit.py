"""How every Numba kernel is compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# All of LLVM's fast-math but the assumption that no value is NaN or infinite: both mean something in our data.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS = {"cache": True, "fastmath": _FAST_MATH, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk for later runs."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A kernel for inner loops, where a call that passes arrays would cost more than its work."""
    return cast(Function, numba.njit(**_OPTIONS, forceinline=True)(function))
