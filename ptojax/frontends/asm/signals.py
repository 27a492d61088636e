"""Flags and barriers within a core, and queues and signals between the cube and the two vector cores of a block."""

from typing import Any

from ptojax.builder.cache import flush
from ptojax.builder.fixpipe import scale_bits
from ptojax.builder.queues import QueueEnd, drained
from ptojax.builder.signals import CrossCoreMode, barrier, cross_core
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Handler, Pointer, integer_attribute
from ptojax.frontends.asm.places import make_tile
from ptojax.frontends.asm.tree import Item, Name, Op, Word, shown
from ptojax.frontends.asm.types import GlobalType, TileType
from ptojax.isa.operands import Window
from ptojax.isa.regions import Memory, Pair
from ptojax.isa.tile.queues import QUEUE
from ptojax.numerics.dtypes import DType
from ptojax.targets import CROSS_CORE_IDS
from ptojax.trace.cores import CoreKind

_PIPES_OF = {
    "TLOAD": "MTE2",
    "TSTORE_VEC": "MTE3",
    "TSTORE_ACC": "FIX",
    "TMATMUL": "M",
    "TVEC": "V",
    "TVECWAIT_EVENT": "V",
}
_PIPES_OF |= {"TMOV_M2L": "MTE1", "TMOV_M2B": "MTE1", "TMOV_M2S": "FIX", "TMOV_M2V": "V", "TMOV_V2M": "FIX"}
_KINDS: dict[str, CoreKind | None] = {"mix": None, "aic_only": "cube", "aiv_only": "vector"}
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
    source, destination, number = op.inputs(3)
    name = "wait_flag" if op.name.startswith("wait") else "set_flag"
    frame.call(op, name, _pipe(source), _pipe(destination), _id(frame, number))


def _barrier(frame: Frame, op: Op) -> None:
    frame.call(op, "pipe_barrier", _pipe(op.inputs(1)[0]))


def _sync_all(frame: Frame, op: Op) -> None:
    kind = str([*op.groups.get("core_type", []), op.attributes.get("core_type", "mix")][0])
    if kind not in _KINDS and frame.builder.core_id.kind:
        raise PtoError(f"core_type must be mix, aic_only or aiv_only, not {kind}")
    frame.note(op, barrier(frame.builder, _KINDS.get(kind), frame.waits(op)))


def _mutex(frame: Frame, op: Op) -> None:
    pipe, number, *modes = op.inputs(2, 3)
    if mode := frame.integer(modes[0]) if modes else integer_attribute(op.attributes, "mode", 0):
        fault = f"{op.name} with mode {mode} is not modelled; it runs as mode 0, so check may miss a race"
        frame.builder.warn("constraint", fault)
    frame.call(op, op.name.removesuffix("_dyn"), _pipe(pipe), frame.integer(number))


def _between_cores(frame: Frame, op: Op) -> None:
    (pipe, item), builder = op.inputs(2), frame.builder
    mode, number, is_block = CrossCoreMode.UNICAST_BLOCK, frame.integer(item), op.name.startswith("sync.")
    if "intra" not in op.name and not (is_block and builder.target.has_intra_block_links and _names_one_core(frame)):
        mode = _MODES.get(integer_attribute(op.attributes, "ffts_mode", 2 if is_block else 0), mode)
    if mode is CrossCoreMode.UNICAST_BLOCK and builder.core_id.sub_block and number // CROSS_CORE_IDS == 1:
        number -= CROSS_CORE_IDS  # the second vector core may call an event what the cube calls it
    cross_core(builder, "wait_cross_core" if "wait" in op.name else "set_cross_core", _pipe(pipe), number, mode)


def _names_one_core(frame: Frame) -> bool:
    """Whether the file is for an earlier assembler, whose `sync.set` reached the second vector core by ids from 16."""
    if _names_one_core not in (shared := frame.core.shared):
        ops = [op for x in frame.core.functions.values() for version in x.versions for op in version.body.walk()]
        constants = {
            name: op.operands[0] for op in ops if op.name == "arith.constant" for name in op.results if op.operands
        }
        items = (item for op in ops if op.name.startswith("sync.") for item in op.operands[1:])
        ids = (constants.get(item.text) if isinstance(item, Name) else item for item in items)
        shared[_names_one_core] = any(isinstance(x, int) and x >= CROSS_CORE_IDS for x in ids)
    return bool(shared[_names_one_core])


def _flush(frame: Frame, op: Op) -> None:
    """Of the line behind a pointer or a view or, with neither, of all."""
    given = [value.window if isinstance(value, Pointer) else value for value in map(frame.value, op.operands)]
    line = next((value for value in given if isinstance(value, Window)), None)
    flush(frame.builder, None if "ENTIRE_DATA_CACHE" in op.operands else line)


def _initialise(frame: Frame, op: Op) -> None:
    frame.core.settings["queue", integer_attribute(op.attributes, "id", 0)] = op.attributes


def _queue(frame: Frame, op: Op) -> QueueEnd:
    number = integer_attribute(op.attributes, "id", 0)
    if frame.builder.core_id.kind is None:
        raise PtoError(f"{op.name} needs both a cube and a vector function; load the file without func=")
    if (settings := frame.core.settings.get(("queue", number))) is None:
        raise PtoError(f"queue {number} has not been initialised")
    if (split := integer_attribute(op.attributes, "split")) not in (0, 1, 2):
        raise PtoError(f"split must be 0, 1 or 2; {split} is not supported")
    receiver: CoreKind = "vector" if op.name.endswith(("to_aiv", "from_aic")) else "cube"
    depth = integer_attribute(settings, "slot_num", 4 if settings.get("dir_mask") == 3 else 8)
    return QueueEnd(frame.builder, number, receiver, depth, split - 1 if split else None)


def _entry_type(op: Op) -> tuple[Pair, DType]:
    kind = op.last_type(GlobalType, "a tile or view type")
    if kind.shape is None or len(kind.shape) != 2 or None in kind.shape:
        raise PtoError("only a view of two fixed sizes is supported as a queue's entry")
    return (kind.shape[0] or 0, kind.shape[1] or 0), kind.dtype


def _push(frame: Frame, op: Op) -> None:
    queue, (item,) = _queue(frame, op), op.inputs(1)
    if isinstance(frame.value(item), Window):
        queue.commit()
        return
    tile = _finished(frame, queue.number, frame.tile(item))
    stated = [kind.shape for kind in op.types if isinstance(kind, TileType) and tile.ref.parent_end is not None]
    queue.push(tile, [*stated, tile.shape][0])  # a sub-view has its parent's shape here


def _finished(frame: Frame, number: int, tile: TileHandle) -> TileHandle:
    """An accumulator after the queue's epilogue, if it has one. The type is the one that the other end takes."""
    core = frame.core
    if not isinstance(epilogue := core.settings["queue", number].get("acc_push_epilogue"), dict) or tile.space != "acc":
        return tile
    ops = (x for function in core.functions.values() for x in function.body.walk())
    pops = [x for x in ops if x.name == "tpop_from_aic" and x.attributes.get("id", 0) == number]
    if not pops:
        raise PtoError(f"nothing pops from queue {number}, so the type of its entries is not known")
    dtype, scale = pops[0].last_type(TileType, "a tile type").dtype, None
    if str(epilogue.get("quant")).endswith(("_scalar", "_vec")):
        if (scale := core.settings.get(("quant", number))) is None:
            raise PtoError(f"queue {number} quantises, so set_quant_scalar or set_quant_vector must come first")
        scale = scale if isinstance(scale, TileHandle) else scale_bits(scale)
    return drained(tile, dtype, scale, epilogue.get("relu", "no_relu") != "no_relu")


def _set_quantisation(frame: Frame, op: Op) -> None:
    frame.core.settings["quant", integer_attribute(op.attributes, "id", 0)] = frame.value(op.inputs(1)[0])


def _pop(frame: Frame, op: Op) -> Any:
    queue = _queue(frame, op)
    if not op.result_types or not isinstance(kind := op.result_types[0], TileType):
        return queue.front(*_entry_type(op))
    rows, columns = frame.integers(op.inputs(2)) if op.operands else (None, None)
    queue.pop(tile := make_tile(frame, kind, (rows, columns)))
    return tile


def _release(frame: Frame, op: Op) -> None:
    _queue(frame, op).free()


def _printed_entry(frame: Frame, op: Op) -> Pointer:
    memory = Memory(QUEUE, None, str(op.attributes.get("name")), integer_attribute(op.attributes, "size"))
    if not 0 < memory.size <= 1 << 26:
        raise PtoError(f"an entry has 1 to {1 << 26} bytes, not {memory.size}")
    return Pointer(Window(memory, 0, op.last_type(GlobalType, "a pointer type").dtype, (), ()))


_WITHIN_A_CORE: dict[str, Handler] = {
    **dict.fromkeys(("set_flag", "wait_flag", "set_flag_dyn", "wait_flag_dyn", "record_event", "wait_event"), _flag),
    **dict.fromkeys(("barrier", "barrier_sync", "pipe_barrier"), _barrier),
    **dict.fromkeys(("get_buf", "rls_buf", "get_buf_dyn", "rls_buf_dyn"), _mutex),
}
REPEATABLE = frozenset(_WITHIN_A_CORE)
"""All that these do follows from their text and their values."""
HANDLERS: dict[str, Handler] = _WITHIN_A_CORE | {
    "syncall": _sync_all,
    **dict.fromkeys(
        ("set_intra_block", "wait_intra_block", "wait_intra_core", "sync.set", "sync.wait"), _between_cores
    ),
    **dict.fromkeys(("set_cross_block", "wait_cross_block"), _between_cores),
    **dict.fromkeys(("aic_initialize_pipe", "aiv_initialize_pipe"), _initialise),
    **dict.fromkeys(("talloc_to_aiv", "talloc_to_aic"), lambda frame, op: _queue(frame, op).reserve(*_entry_type(op))),
    **dict.fromkeys(("tpush_to_aiv", "tpush_to_aic"), _push),
    **dict.fromkeys(("tpop_from_aic", "tpop_from_aiv"), _pop),
    **dict.fromkeys(("tfree_from_aic", "tfree_from_aiv"), _release),
    **dict.fromkeys(("set_quant_scalar", "set_quant_vector"), _set_quantisation),
    "queue_entry": _printed_entry,
    # Entries have memory of their own here, so the buffers behind a queue are only addresses to pass around.
    **dict.fromkeys(
        ("reserve_buffer", "import_reserved_buffer"), lambda _, op: integer_attribute(op.attributes, "base", 0)
    ),
    **dict.fromkeys(("cmo.cacheinvalid", "dcci"), _flush),
    # A flush takes effect at once here, and signals have no address to set up.
    **dict.fromkeys(("fence.barrier_all", "dsb", "set_ffts"), lambda frame, op: None),
}
