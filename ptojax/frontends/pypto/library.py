"""The functions that a kernel calls as `pl.name`, on the instructions that Python tile kernels use."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

from ptojax.errors import Finding, PtoError
from ptojax.frontends.pypto.declarations import AtomicType, Builtin, TileType, data_type
from ptojax.frontends.pypto.interpreter import Range, VectorSection
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue, TileGroup, expect, integers, stored_as, transfer
from ptojax.frontends.pypto.source import Source
from ptojax.frontends.pypto.vector import Translation, VectorInterpreter
from ptojax.frontends.tile import INTRINSICS, Tile, block_idx, block_num
from ptojax.frontends.tile.intrinsics import issue
from ptojax.isa.operands import Window
from ptojax.isa.record import Pipe
from ptojax.isa.vf.builder import FULL_VECTOR_MASK, Pointer
from ptojax.isa.vf.call import VF, vf_operands
from ptojax.isa.vf.integers import Expr, Runtime
from ptojax.numerics.dtypes import I32
from ptojax.numerics.host import as_integer, to_scalar
from ptojax.trace.blame import calling_line
from ptojax.trace.recorder import current_stream

MUTEX_IDS = 32


class Core:
    """The special registers of the core that is being recorded."""

    def __init__(self) -> None:
        self.mask_words, self.counts_lanes = (-1, -1), False
        self._special: Tile | None = None

    @property
    def vector_mask(self) -> int:
        high, low = (word % 2**64 for word in self.mask_words)
        return FULL_VECTOR_MASK >> max(128 - low, 0) if self.counts_lanes else high << 64 | low

    @property
    def special(self) -> Tile:
        """A tile of its own stands for the AR register, so that vector functions can read and write it."""
        if self._special is None:
            self._special = Tile((1, 8), I32)
            INTRINSICS["TEXPANDS"](self._special, 0)
        return self._special

    def call_vector_function(self, source: Source, arguments: Mapping[str, Any], callers: tuple[Source, ...]) -> None:
        call = calling_line()
        translation = Translation(call)

        def special() -> Pointer:
            translation.tiles["spr.ar"] = self.special._ref
            return Pointer("spr.ar", I32, None)

        translation.vf.vector_mask, translation.vf.special = self.vector_mask, special
        VectorInterpreter(source, translation, callers).run(arguments)
        issue(VF, vf_operands(translation.vf, translation.tiles))
        for message, line in translation.vf.warnings:
            current_stream("vf").recorder.report(Finding("constraint", "warning", message, (line,)))


def make_tile(core: Core, tile_type: Any, *, addr: Any, size: Any = None) -> PlacedTile:
    if size is not None and as_integer("size", size) < 1:
        raise PtoError(f"size must be positive, not {size}")
    return PlacedTile(expect("tile_type", tile_type, TileType, "a pl.TileType"), addr)


def make_tile_group(core: Core, *, type: Any, addrs: Any, mutex_ids: Any = None, depth: Any = None) -> TileGroup:
    """Mutexes keep a group's uses in program order, which is how they run here anyway."""
    kind: TileType = expect("type", type, TileType, "a pl.TileType")
    slots = expect("mutex_ids", mutex_ids or (), tuple, "a list")
    for slot in slots:
        if not all(0 <= x < MUTEX_IDS for x in integers("mutex_ids", slot if isinstance(slot, tuple) else (slot,))):
            raise PtoError(f"a mutex id must be 0 to {MUTEX_IDS - 1}, not {slot}")
    count = len(slots) if depth is None else as_integer("depth", depth)
    if not 1 <= count <= 1024 or len(slots) not in (0, count):
        raise PtoError(
            f"a group needs mutex_ids or a depth, from 1 to 1024 and in agreement, not {len(slots)} and {depth}"
        )
    if not isinstance(addrs, tuple):
        addrs = tuple(addrs + i * prod(kind.shape) * data_type("dtype", kind.dtype).size for i in range(count))
    if len(addrs) != count:
        raise PtoError(f"addrs lists {len(addrs)} addresses for {count} tiles")
    return TileGroup([PlacedTile(kind, address) for address in addrs])


def make_tensor(core: Core, ptr: Any, shape: Any, stride: Any = None, dtype: Any = None) -> TensorValue:
    base = expect("ptr", ptr, TensorValue, "a pointer or tensor")._window
    element = base.dtype if dtype is None else stored_as(data_type("dtype", dtype))
    window = Window.dense(base.memory, base.start, element, tuple(integers("shape", shape)))
    if stride is not None:
        window = window._replace(strides=tuple(step * element.size for step in integers("stride", stride)))
    if (
        len(window.strides) != len(shape)
        or min(window.shape + window.strides, default=-1) < 0
        or base.start % element.size
    ):
        raise PtoError("shape and stride must be equally long and not negative, and the pointer on an element")
    return TensorValue(window, shape)


def addptr(core: Core, ptr: Any, offset: Any) -> TensorValue:
    window = expect("ptr", ptr, TensorValue, "a pointer")._window
    return TensorValue(window._replace(start=window.start + as_integer("offset", offset) * window.dtype.size), None)


def set_validshape(core: Core, tile: Any, shape: Any) -> None:
    if len(sizes := integers("shape", shape)) != 2:
        raise PtoError(f"shape must be [rows, columns], not {sizes}")
    for placed in tile._tiles if isinstance(tile, TileGroup) else [expect("tile", tile, PlacedTile, "a tile or group")]:
        placed._tile.set_valid(*sizes)


def _load(by_tile: bool) -> Callable[..., None]:
    def load(core: Core, dst_tile: Any, src_tensor: Any, offsets: Any, *, order: Any = None) -> None:
        with transfer(dst_tile, src_tensor, offsets, order, by_tile) as (tile, window):
            INTRINSICS["TLOAD"](tile, window)

    return load


def _store(by_tile: bool) -> Callable[..., None]:
    def store(core: Core, dst_tensor: Any, src_tile: Any, offsets: Any, *, order: Any = None, **options: Any) -> None:
        for name, value in options.items():
            if value not in (None, AtomicType.AtomicNone):
                raise PtoError(f"a store with {name}={value} is not supported")
        with transfer(src_tile, dst_tensor, offsets, order, by_tile) as (tile, window):
            INTRINSICS["TSTORE"](window, tile)

    return store


def _arithmetic(instruction: str) -> Callable[..., None]:
    def operate(core: Core, out: Any, lhs: Any, rhs: Any) -> None:
        tiles = (expect(name, x, PlacedTile, "a tile")._tile for name, x in (("out", out), ("lhs", lhs)))
        is_tile = isinstance(rhs, PlacedTile)
        INTRINSICS[instruction if is_tile else f"{instruction}S"](*tiles, rhs._tile if is_tile else rhs)
        reset_mask(core)  # a tile instruction sets the mask for itself

    return operate


def _flag(instruction: str) -> Callable[..., None]:
    def signal(core: Core, *, set_pipe: Any, wait_pipe: Any, event_id: Any) -> None:
        pipes = (
            expect(name, x, Pipe, "a pl.PipeType") for name, x in (("set_pipe", set_pipe), ("wait_pipe", wait_pipe))
        )
        INTRINSICS[instruction](*pipes, event_id)

    return signal


def _barrier(pipe: Pipe) -> Callable[[Core], None]:
    def barrier(core: Core) -> None:
        INTRINSICS["pipe_barrier"](pipe)

    return barrier


def set_vec_mask(core: Core, mask_high: Any, mask_low: Any) -> None:
    core.mask_words = as_integer("mask_high", mask_high), as_integer("mask_low", mask_low)


def reset_mask(core: Core) -> None:
    core.mask_words = -1, -1


def loop_range(core: Core | None, start: Any, stop: Any = None, step: Any = 1) -> Range:
    bounds = (0, start, step) if stop is None else (start, stop, step)
    return Range(*(x if isinstance(x, int | Expr) else as_integer("a bound of pl.range", x) for x in bounds))


def const(core: Core | None, value: Any, dtype: Any) -> Any:
    number = to_scalar("value", value, stored_as(data_type("dtype", dtype)))
    return number[()] if dtype.is_float else int(number)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        f.__name__: f
        for f in (make_tile, make_tile_group, make_tensor, addptr, set_validshape, set_vec_mask, reset_mask)
    },
    "load": _load(by_tile=False),
    "load_tile": _load(by_tile=True),
    "store": _store(by_tile=False),
    "store_tile": _store(by_tile=True),
    "add": _arithmetic("TADD"),
    "sub": _arithmetic("TSUB"),
    "mul": _arithmetic("TMUL"),
    "section_vector": lambda core: VectorSection(),
    "get_block_idx": lambda core: Runtime(block_idx()),
    "get_block_num": lambda core: Runtime(block_num()),
    "get_spr": lambda core: Runtime(core.special.get_value(0, 0)),
    "set_mask_count": lambda core: setattr(core, "counts_lanes", True),
    "set_mask_norm": lambda core: setattr(core, "counts_lanes", False),
}
_SYSTEM = {"sync_src": _flag("set_flag"), "sync_dst": _flag("wait_flag")}
_SYSTEM |= {f"bar_{pipe.name.lower()}": _barrier(pipe) for pipe in Pipe if pipe is not Pipe.S}

FUNCTIONS = {name: Builtin(f"pl.{name}", function) for name, function in _FUNCTIONS.items()}
FUNCTIONS |= {name: Builtin(f"pl.{name}", f, is_scalar=True) for name, f in (("range", loop_range), ("const", const))}
SYSTEM = {name: Builtin(f"pl.system.{name}", function) for name, function in _SYSTEM.items()}
