"""Flags and barriers within a core, and queues and signals between the cube and the two vector cores of a block."""

from typing import Any, NamedTuple

import numpy as np

from ptojax.errors import PtoError, dims
from ptojax.frontends.asm.frame import Core, Frame, Handler, Pointer, integer_attribute, last_type, operands, shown
from ptojax.frontends.asm.places import make_tile
from ptojax.frontends.asm.tree import Item, Op, Word
from ptojax.frontends.asm.types import GlobalType, TileType
from ptojax.frontends.python import INTRINSICS, Tile
from ptojax.frontends.python.cores import CrossCoreMode, meet_own_kind, set_cross_core, wait_cross_core
from ptojax.frontends.python.intrinsics import issue
from ptojax.isa.operands import Window
from ptojax.isa.record import Pipe
from ptojax.isa.regions import Memory
from ptojax.isa.tile.queues import QUEUE, SIGNAL, TPOP, TPUSH
from ptojax.numerics.dtypes import F32, I8, DType
from ptojax.numerics.host import to_numpy, to_scalar
from ptojax.targets import A2A3

_PIPES_OF = {
    "TLOAD": "MTE2",
    "TSTORE_VEC": "MTE3",
    "TSTORE_ACC": "FIX",
    "TMATMUL": "M",
    "TVEC": "V",
    "TVECWAIT_EVENT": "V",
}
_PIPES_OF |= {"TMOV_M2L": "MTE1", "TMOV_M2B": "MTE1", "TMOV_M2S": "FIX", "TMOV_M2V": "V", "TMOV_V2M": "FIX"}
_MODES = dict(enumerate(CrossCoreMode))


def _word(item: Item, wanted: str) -> str:
    if not isinstance(item, Word):
        raise PtoError(f"expected {wanted}, not {shown(item)}")
    return str(item)


def _pipe(item: Item) -> str:
    word = _word(item, "a pipe")
    return _PIPES_OF.get(word, word)


def _id(frame: Frame, item: Item) -> int:
    is_named = isinstance(item, Word) and item.startswith("EVENT_ID") and item[8:].isdecimal() and len(item) < 12
    return int(str(item)[8:]) if is_named else frame.integer(item)


def _flag(frame: Frame, op: Op) -> None:
    source, destination, number = operands(op, 3)
    name = "wait_flag" if op.name.startswith("wait") else "set_flag"
    frame.call(op, name, _pipe(source), _pipe(destination), _id(frame, number))


def _barrier(frame: Frame, op: Op) -> None:
    frame.call(op, "pipe_barrier", _pipe(operands(op, 1)[0]))


def _sync_all(frame: Frame, op: Op) -> None:
    kind = str([*op.groups.get("core_type", []), op.attributes.get("core_type", "mix")][0])
    if frame.core.core_id.kind is None or kind == "mix":
        frame.call(op, "SYNCALL")
    elif frame.core.core_id.kind == {"aic_only": "cube", "aiv_only": "vector"}.get(kind):
        meet_own_kind()
    elif kind not in ("aic_only", "aiv_only"):
        raise PtoError(f"core_type must be mix, aic_only or aiv_only, not {kind}")


def _mutex(frame: Frame, op: Op) -> None:
    pipe, number, *_ = operands(op, 2, 3)
    frame.call(op, op.name.removesuffix("_dyn"), _pipe(pipe), frame.integer(number))


def _between_cores(frame: Frame, op: Op) -> None:
    pipe, number = operands(op, 2)
    mode = CrossCoreMode.UNICAST_BLOCK
    if "intra" not in op.name and ("cross" in op.name or frame.core.stream.recorder.target is A2A3):
        is_block = op.name.startswith("sync.")
        mode = _MODES.get(integer_attribute(op.attributes, "ffts_mode", 2 if is_block else 0), mode)
    (wait_cross_core if "wait" in op.name else set_cross_core)(_pipe(pipe), frame.integer(number), mode)


class _Queue(NamedTuple):
    name: str
    depth: int
    split: int
    """1 halves the rows between the vector cores, 2 the columns, and 0 gives all to each."""
    settings: dict[str, Any]


def _initialise(frame: Frame, op: Op) -> None:
    frame.core.settings["queue", integer_attribute(op.attributes, "id", 0)] = op.attributes


def _queue(frame: Frame, op: Op) -> _Queue:
    core, number = frame.core, integer_attribute(op.attributes, "id", 0)
    if core.core_id.kind is None:
        raise PtoError(f"{op.name} needs both a cube and a vector function; load the file without func=")
    if (settings := core.settings.get(("queue", number))) is None:
        raise PtoError(f"queue {number} has not been initialised")
    if (core.core_id.kind == "cube") != op.name.endswith("aiv"):
        raise PtoError(f"{op.name} cannot run on a {core.core_id.kind} core")
    if (split := integer_attribute(op.attributes, "split")) not in (0, 1, 2):
        raise PtoError(f"split must be 0, 1 or 2; {split} is not supported")
    way = "cube to vector" if op.name.endswith(("to_aiv", "from_aic")) else "vector to cube"
    depth = integer_attribute(settings, "slot_num", 4 if settings.get("dir_mask") == 3 else 8)
    return _Queue(f"queue {number} from {way} of block {core.core_id.block}", depth, split, settings)


def _partners(core: Core, queue: _Queue) -> list[int]:
    """The vector cores that this stream stands for or deals with. Unsplit, the cube minds only the first."""
    return [core.core_id.sub_block] if core.core_id.kind == "vector" else [0, 1] if queue.split else [0]


def _tokens(core: Core, queue: _Queue, event: str, entry: int, subs: list[int]) -> tuple[str, ...]:
    return tuple(f"{event} of entry {entry} of {queue.name}, vector core {sub}" for sub in subs if entry >= 0)


def _entry(frame: Frame, queue: _Queue, entry: int, shape: tuple[int, ...], dtype: DType) -> Window:
    """This stream's part of an entry, which is a matrix in a memory of its own."""
    core, (rows, columns) = frame.core, shape
    is_half = core.core_id.kind == "vector" and queue.split
    whole = (rows * (1 + (queue.split == 1)), columns * (1 + (queue.split == 2))) if is_half else shape
    owner = f"entry {entry} of {queue.name}"
    if (agreed := core.shared.setdefault(owner, (whole, dtype.size))) != (whole, dtype.size):
        sizes = [f"{dims(shape)} elements of {size} bytes" for shape, size in ((whole, dtype.size), agreed)]
        raise PtoError(f"{owner} has {sizes[0]} here, but {sizes[1]} at the other end")
    if not is_half and core.core_id.sub_block and "to cube" in queue.name:
        owner += ", which the cube never takes"
    start = core.core_id.sub_block * dtype.size * (rows * columns if queue.split == 1 else columns) if is_half else 0
    memory = Memory(QUEUE, None, owner, whole[0] * whole[1] * dtype.size)
    return Window(memory, start, dtype, shape, (whole[1] * dtype.size, dtype.size))


def _view_of_entry(frame: Frame, op: Op, queue: _Queue, entry: int) -> Window:
    kind = last_type(op, GlobalType, "a tile or view type")
    if kind.shape is None or len(kind.shape) != 2 or None in kind.shape:
        raise PtoError("only a view of two fixed sizes is supported as a queue's entry")
    return _entry(frame, queue, entry, tuple(size or 0 for size in kind.shape), kind.dtype)


def _reserve(frame: Frame, op: Op) -> Window:
    core, queue = frame.core, _queue(frame, op)
    entry = core.stream.tally("reserve", queue.name)
    issue(SIGNAL, SIGNAL.pack(awaits=_tokens(core, queue, "the release", entry - queue.depth, _partners(core, queue))))
    return _view_of_entry(frame, op, queue, entry)


def _push(frame: Frame, op: Op) -> None:
    core, queue, (item,) = frame.core, _queue(frame, op), operands(op, 1)
    entry = core.stream.tally("push", queue.name)
    raises = _tokens(
        core, queue, "the push", entry, [0, 1] if core.core_id.kind == "cube" else [core.core_id.sub_block]
    )
    if isinstance(frame.value(item), Window):
        issue(SIGNAL, SIGNAL.pack(raises=raises))
        return
    tile = _finished(frame, op, queue, frame.tile(item))._ref
    awaits = _tokens(core, queue, "the release", entry - queue.depth, _partners(core, queue))
    stated = [kind.shape for kind in op.types if isinstance(kind, TileType) and tile.parent_end is not None]
    shape = [*stated, tile.shape][0]  # a sub-view has its parent's shape here
    issue(TPUSH, TPUSH.pack(_entry(frame, queue, entry, shape, tile.dtype), tile, awaits, raises))


def _finished(frame: Frame, op: Op, queue: _Queue, tile: Tile) -> Tile:
    """An accumulator after what the queue has the FIX pipe do to it. The type is the one that the other end takes."""
    if not isinstance(epilogue := queue.settings.get("acc_push_epilogue"), dict) or tile.loc != "acc":
        return tile
    number, core = op.attributes.get("id", 0), frame.core
    ops = (x for function in core.functions.values() if function.body for x in function.body.walk())
    pops = [x for x in ops if x.name == "tpop_from_aic" and x.attributes.get("id", 0) == number]
    if not pops:
        raise PtoError(f"nothing pops from queue {number}, so the type of its entries is not known")
    dtype, quant = last_type(pops[0], TileType, "a tile type").dtype, str(epilogue.get("quant"))
    done, relu = Tile(tile.shape, dtype, "mat", "row_major", tile.valid), epilogue.get("relu", "no_relu") != "no_relu"
    if not quant.endswith(("_scalar", "_vec")):
        INTRINSICS["TMOV"](done, tile, relu=relu)
    elif (scale := core.settings.get(("quant", number))) is None:
        raise PtoError(f"queue {number} quantises, so set_quant_scalar or set_quant_vector must come first")
    elif isinstance(scale, Tile):
        INTRINSICS["TMOV_FP"](done, tile, scale, relu=relu)
    else:
        word = int(to_numpy(to_scalar("the scale", scale, F32)).view(np.uint32)) | (dtype is I8) << 46
        INTRINSICS["TMOV"](done, tile, word, relu=relu)
    return done


def _set_quantisation(frame: Frame, op: Op) -> None:
    frame.core.settings["quant", integer_attribute(op.attributes, "id", 0)] = frame.value(operands(op, 1)[0])


def _pop(frame: Frame, op: Op) -> Any:
    core, queue = frame.core, _queue(frame, op)
    entry = core.stream.tally("pop", queue.name)
    awaits = _tokens(core, queue, "the push", entry, _partners(core, queue))
    if not op.result_types or not isinstance(kind := op.result_types[0], TileType):
        issue(SIGNAL, SIGNAL.pack(awaits=awaits))
        return _view_of_entry(frame, op, queue, entry)
    rows, columns = frame.integers(operands(op, 2)) if op.operands else (None, None)
    tile = make_tile(frame, kind, (rows, columns))
    # An A2A3 queue lies in global memory. An A5 entry is in place already, and the pipe that uses it waits for it.
    pipe = Pipe.MTE2 if core.stream.recorder.target is A2A3 else Pipe.V if tile.loc == "vec" else Pipe.MTE1
    issue(TPOP, TPOP.pack(tile._ref, _entry(frame, queue, entry, tile.shape, kind.dtype), awaits, pipe=pipe))
    return tile


def _release(frame: Frame, op: Op) -> None:
    core, queue = frame.core, _queue(frame, op)
    entry, subs = (
        core.stream.tally("release", queue.name),
        [0, 1] if core.core_id.kind == "cube" else [core.core_id.sub_block],
    )
    issue(SIGNAL, SIGNAL.pack(raises=_tokens(core, queue, "the release", entry, subs)))


def _printed_entry(frame: Frame, op: Op) -> Pointer:
    memory = Memory(QUEUE, None, str(op.attributes.get("name")), integer_attribute(op.attributes, "size"))
    if not 0 < memory.size <= 1 << 26:
        raise PtoError(f"an entry has 1 to {1 << 26} bytes, not {memory.size}")
    return Pointer(Window(memory, 0, last_type(op, GlobalType, "a pointer type").dtype, (), ()))


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("set_flag", "wait_flag", "set_flag_dyn", "wait_flag_dyn", "record_event", "wait_event"), _flag),
    **dict.fromkeys(("barrier", "barrier_sync", "pipe_barrier"), _barrier),
    "syncall": _sync_all,
    **dict.fromkeys(("get_buf", "rls_buf", "get_buf_dyn", "rls_buf_dyn"), _mutex),
    **dict.fromkeys(("set_intra_block", "wait_intra_block", "sync.set", "sync.wait"), _between_cores),
    **dict.fromkeys(("set_cross_block", "wait_cross_block"), _between_cores),
    **dict.fromkeys(("aic_initialize_pipe", "aiv_initialize_pipe"), _initialise),
    **dict.fromkeys(("talloc_to_aiv", "talloc_to_aic"), _reserve),
    **dict.fromkeys(("tpush_to_aiv", "tpush_to_aic"), _push),
    **dict.fromkeys(("tpop_from_aic", "tpop_from_aiv"), _pop),
    **dict.fromkeys(("tfree_from_aic", "tfree_from_aiv"), _release),
    **dict.fromkeys(("set_quant_scalar", "set_quant_vector"), _set_quantisation),
    "queue_entry": _printed_entry,
    # Entries have memory of their own here, so the buffers behind a queue are only addresses to pass around.
    **dict.fromkeys(
        ("reserve_buffer", "import_reserved_buffer"), lambda _, op: integer_attribute(op.attributes, "base", 0)
    ),
    # There is no cache to maintain, and no address for signals to set up.
    **dict.fromkeys(("cmo.cacheinvalid", "fence.barrier_all", "set_ffts"), lambda frame, op: None),
}
