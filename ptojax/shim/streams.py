"""The streams of `torch.npu`. Launches finish before they return, so streams differ only in their limits on cores."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.pypto.core_limits import IN_FORCE, UNCHANGED, Limits, cores_of_chip
from ptojax.shim import storages
from ptojax.trace.blame import calling_line


class Stream(Limits):
    npu_stream = 1
    _as_parameter_ = ctypes.c_void_p(npu_stream)

    def __init__(self, device: object = None, priority: int = 0) -> None:
        super().__init__()

    def synchronize(self) -> None:
        storages.synchronise()

    def wait_stream(self, other: object) -> None:
        """The other's work is done already."""


IN_FORCE.stream = _DEFAULT = Stream()


def _checked(stream: Any) -> Stream:
    if not isinstance(stream, Stream):
        raise PtoError(f"stream must be a torch.npu.Stream, not {stream!r}", calling_line())
    return stream


def _set_stream(stream: Stream) -> None:
    IN_FORCE.stream = _checked(stream)


@contextmanager
def _using(stream: Stream | None = None) -> Iterator[Stream | None]:
    before = IN_FORCE.stream
    IN_FORCE.stream = before if stream is None else _checked(stream)
    try:
        yield stream
    finally:
        IN_FORCE.stream = before


def _reported(limits: Limits) -> dict[str, int]:
    return {f"{kind}_core_num": count for kind, count in (cores_of_chip() | limits.stated).items()}


def _set_device_limit(device: object, cube_num: int = UNCHANGED, vector_num: int = UNCHANGED) -> None:
    IN_FORCE.device.restrict(cube_num, vector_num)


def _set_stream_limit(stream: Stream, cube_num: int = UNCHANGED, vector_num: int = UNCHANGED) -> None:
    _checked(stream).restrict(cube_num, vector_num)


@contextmanager
def limit_core_num(op_aicore_num: int, op_vectorcore_num: int, stream: Stream | None = None) -> Iterator[None]:
    limits = IN_FORCE.stream if stream is None else _checked(stream)
    before = limits.own
    limits.restrict(op_aicore_num, op_vectorcore_num)
    try:
        yield
    finally:
        limits.own = before


MEMBERS: dict[str, Any] = {
    "Stream": Stream,
    "current_stream": lambda device=None: IN_FORCE.stream,
    "default_stream": lambda device=None: _DEFAULT,
    "set_stream": _set_stream,
    "stream": _using,
    "get_device_limit": lambda device: _reported(IN_FORCE.device),
    "set_device_limit": _set_device_limit,
    "get_stream_limit": lambda stream: _reported(_checked(stream)),
    "set_stream_limit": _set_stream_limit,
    "reset_stream_limit": lambda stream: setattr(_checked(stream), "own", {}),
}
