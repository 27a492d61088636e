"""Tiles and tile groups as they are known before a kernel runs, and what an operation does to them."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.pypto.declarations import Builtin, Held, MemorySpace, TileType, expect
from ptojax.frontends.pypto.library import FUNCTIONS, SYSTEM, arithmetic
from ptojax.frontends.pypto.library.placement import MAX_DEPTH
from ptojax.frontends.pypto.scalars import is_constant
from ptojax.frontends.pypto.structs import Record
from ptojax.isa.record import Pipe
from ptojax.isa.tile.moves import pipe_between
from ptojax.numerics.dtypes import DType
from ptojax.numerics.host import integer_between
from ptojax.targets import CROSS_CORE_IDS

_WRITTEN = ("out", "dst", "dst_tile", "dst_tensor")
_ON_ONE_PIPE = {
    **dict.fromkeys(arithmetic.FUNCTIONS, Pipe.V),
    **dict.fromkeys(("load", "load_tile"), Pipe.MTE2),
    **dict.fromkeys(("img2col", "gemm", "gemm_mx"), Pipe.MTE1),
}


class Unknown(Held):
    noun = "a run-time value"


UNKNOWN = Unknown()


@dataclass(frozen=True)
class Buffer(Held):
    """A tile group, a lone tile, or a tensor with slots. Two sections that declare the same one mean the same bytes."""

    noun = "a tile group"
    space: str
    depth: int
    place: tuple[range, ...] | SourceLine
    """The bytes of each tile or, if those are not known, the line that declares it."""
    mutexes: Any = None
    forward: tuple[int, ...] = ()
    backward: tuple[int, ...] = ()
    is_group: bool = True
    line: SourceLine = field(compare=False, kw_only=True)
    names: list[str] = field(default_factory=list, compare=False)

    @property
    def name(self) -> str:
        return self.names[0] if self.names else f"the buffer of line {self.line.number}"

    @property
    def is_shared(self) -> bool:
        return bool(self.forward or self.backward)

    def overlaps(self, other: "Buffer") -> bool:
        if isinstance(self.place, SourceLine) or isinstance(other.place, SourceLine) or self.space != other.space:
            return False
        return any(a.start < b.stop and b.start < a.stop for a, b in product(self.place, other.place))


@dataclass(frozen=True)
class Slot(Held):
    """Some tile of one of these buffers, or a part of it."""

    noun = "a tile"
    buffers: tuple[Buffer, ...]


def buffers_in(value: Any) -> tuple[Buffer, ...]:
    if isinstance(value, tuple | Record):
        return tuple(dict.fromkeys(buffer for item in value for buffer in buffers_in(item)))
    return (value,) if isinstance(value, Buffer) else value.buffers if isinstance(value, Slot) else ()


def is_known(value: Any) -> bool:
    return all(map(is_known, value)) if isinstance(value, tuple) else value is not UNKNOWN and is_constant(value)


def either(a: Any, b: Any) -> Any:
    """What is known of a value that only a run could tell to be `a` or `b`."""
    if a is b or (isinstance(a, Buffer) and a == b):
        return a
    if type(a) is type(b) is tuple and len(a) == len(b):
        return tuple(map(either, a, b))
    return Slot(buffers) if (buffers := buffers_in((a, b))) else UNKNOWN


def declared(name: str, given: Mapping[str, Any], line: SourceLine) -> Any:
    """What `make_tile`, `make_tile_group` or `make_tensor` gives for these arguments."""
    forward, backward = (_events(key, given.get(key)) for key in ("fwd_ids", "bwd_ids"))
    if name == "make_tensor":
        if given.get("depth") is None and not (forward or backward):
            return UNKNOWN
        return Buffer("gm", _depth(given.get("depth")), line, None, forward, backward, line=line)
    kind = expect("a tile's type", given.get("type", given.get("tile_type")), TileType)
    space = expect("target_memory", kind.target_memory, MemorySpace).value
    if name == "make_tile":
        return Slot((Buffer(space, 1, line, is_group=False, line=line),))
    mutexes = given.get("mutex_ids") if isinstance(given.get("mutex_ids"), tuple) else None
    depth, starts = _depth(len(mutexes or ()) if given.get("depth") is None else given["depth"]), given["addrs"]
    place: Any = line
    if is_known((kind.shape, starts)) and isinstance(kind.dtype, DType):
        size = prod(kind.shape) * kind.dtype.size
        starts = starts if isinstance(starts, tuple) else [starts + i * size for i in range(depth)]
        place = tuple(range(start, start + size) for start in starts)
    return Buffer(space, depth, place, mutexes or None, forward, backward, line=line)


def _depth(given: Any) -> int:
    return integer_between("depth", given, 1, MAX_DEPTH)


def _events(name: str, given: Any) -> tuple[int, ...]:
    if given is None:
        return ()
    if not (isinstance(given, tuple) and given and is_known(given)):
        raise PtoError(f"{name} must be a list of one or more constants")
    return tuple(integer_between(f"an event in {name}", number, 0, CROSS_CORE_IDS - 1) for number in given)


def accesses(builtin: Builtin, given: Mapping[str, Any]) -> Iterator[tuple[Buffer, bool, Pipe]]:
    """Each with whether it writes. As with the vendor, scratch tiles and single elements do not count."""
    name = library_name(builtin)
    if not name:  # a launch of threads, which may do either
        return ((x, is_write, Pipe.V) for x in buffers_in((*given.values(),)) for is_write in (False, True))
    touched = [(key in _WRITTEN, x) for key, value in given.items() if key != "tmp" for x in buffers_in(value)]
    pipes: Sequence[Pipe] = [_ON_ONE_PIPE[name]] if name in _ON_ONE_PIPE else []
    if name in ("move", "insert", "store", "store_tile"):
        sources = [x.space for x in buffers_in(given["src_tile"])]
        ends = [x.space for x in buffers_in(given["dst_tile"])] if "dst_tile" in given else ["gm"]
        if not (sources and ends) and any(buffer.is_shared for _, buffer in touched):
            raise PtoError(f"the pipe of this {builtin.name} is not known, as one of its tiles leads to no declaration")
        pipes = [
            Pipe.MTE3 if end == "gm" and source != "acc" else pipe_between(source, end)
            for source, end in product(sources, ends)
        ]
    return ((buffer, is_write, pipe) for pipe in pipes for is_write, buffer in touched)


def library_name(builtin: Builtin) -> str:
    """Empty unless it is `pl.name` or `pl.system.name`."""
    name = builtin.name.rpartition(".")[2]
    return name if builtin in (FUNCTIONS.get(name), SYSTEM.get(name)) else ""


def by_name(builtin: Builtin, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        return dict([*inspect.signature(builtin.function).bind(None, *args, **kwargs).arguments.items()][1:])
    except TypeError as error:
        raise PtoError(f"{builtin.name}: {error}") from None
