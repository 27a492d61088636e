"""Finding the user's line behind a call or an exception."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FrameType

import jax

from ptojax.errors import PtoError, SourceLine

_LIBRARIES = ("ptojax", "ptojax_lowering", "jax", "jaxlib", "numpy", "contextlib", "runpy", "threading")
NEEDS_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.TracerArrayConversionError,
)
STEERED_BY_TRACER = "a value that JAX is tracing cannot steer control flow, an address or a size"
_CALLS: dict[tuple[int, int], tuple[SourceLine, CodeType]] = {}
"""By the identity of a user's code and a position in it, the line there. The entry keeps the code alive."""
_MOST_CALLS = 4096


def is_users(frame: FrameType) -> bool:
    return _is_users_module(str(frame.f_globals.get("__name__")))


@lru_cache(maxsize=1024)
def _is_users_module(module: str) -> bool:
    return module.partition(".")[0] not in _LIBRARIES or module.startswith("ptojax.kernels.")


def calling_line(depth: int = 1) -> SourceLine:
    """The search starts `depth` frames up, which is quick if that one is the user's."""
    frame = sys._getframe(depth)
    if known := _CALLS.get((id(frame.f_code), frame.f_lasti)):
        return known[0]
    while not (is_found := is_users(frame)) and frame.f_back:
        frame = frame.f_back
    line = SourceLine(frame.f_code.co_filename, frame.f_lineno)
    if len(_CALLS) >= _MOST_CALLS:
        _CALLS.clear()
    if is_found:
        _CALLS[id(frame.f_code), frame.f_lasti] = line, frame.f_code
    return line


def failing_line(error: BaseException) -> SourceLine | None:
    frames = [(frame, number) for frame, number in traceback.walk_tb(error.__traceback__) if is_users(frame)]
    return SourceLine(frames[-1][0].f_code.co_filename, frames[-1][1]) if frames else None


@contextmanager
def blaming_user() -> Iterator[None]:
    """Make errors raised while a kernel's code runs point at its line."""
    try:
        yield
    except PtoError as error:
        source = failing_line(error)
        raise (error._at(source) if source else error) from None
    except NEEDS_VALUE as error:
        advice = "close over it or mark it static, as with jax.jit(kernel, static_argnames=...)"
        refusal = PtoError(f"{STEERED_BY_TRACER}: {advice}", failing_line(error) or calling_line())
        raise refusal.with_traceback(error.__traceback__) from None
