"""How every Numba kernel is compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., object])

# All of LLVM's fast-math but the assumption that no value is NaN or infinite: both mean something in our data.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS = {"cache": True, "fastmath": _FAST_MATH, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk for later runs."""
    return cast(Function, numba.njit(**_OPTIONS)(_named_for_callees(function)))


def inlined(function: Function) -> Function:
    """A kernel for inner loops, where a call that passes arrays would cost more than its work."""
    return cast(Function, numba.njit(**_OPTIONS, forceinline=True)(_named_for_callees(function)))


def _named_for_callees(function: Any) -> Any:
    """Numba's cache watches only a kernel's own file. A name that follows the kernels it imports keeps it fresh."""
    checksum = 0
    for callee in [each.py_func for each in function.__globals__.values() if is_jitted(each)]:
        if callee.__module__ != function.__module__:
            checksum = zlib.crc32(
                callee.__qualname__.encode() + Path(callee.__code__.co_filename).read_bytes(), checksum
            )
    if checksum:
        function.__qualname__ += f"_{checksum:x}"
    return function
