"""How every Numba kernel is compiled."""

import gc
import zlib
from collections.abc import Callable
from contextlib import suppress
from numbers import Number
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.compiler import Compiler
from numba.extending import is_jitted

# All of LLVM's fast-math but the assumption that no value is NaN or infinite: both mean something in our data.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk for later runs."""
    return cast(Function, _compiled(function))


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """A kernel for inner loops, where a call that passes arrays would cost more than its work."""
    return cast(Function, _compiled(function, forceinline=True))


def _compiled(function: Any, **options: bool) -> Any:
    compiled = numba.njit(**_OPTIONS, **options, pipeline_class=_Compiler)(_named_for_imports(function))
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache folder can be written
        compiled.enable_caching()
    return compiled


class _Compiler(Compiler):
    """Numba's own, less the sixth of its time that goes to searching its many small objects for garbage."""

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


def _named_for_imports(function: Any) -> Any:
    """Numba's cache watches only a kernel's own file. A name that follows what that file imports keeps it fresh."""
    checksum = 0
    for value in function.__globals__.values():
        if isinstance(value, Number):
            checksum = zlib.crc32(repr(value).encode(), checksum)
        elif is_jitted(value) and value.__module__ != function.__module__:
            source = Path(value.py_func.__code__.co_filename).read_bytes()
            checksum = zlib.crc32(value.py_func.__qualname__.encode() + source, checksum)
    function.__qualname__ += f"_{checksum:x}"
    return function
