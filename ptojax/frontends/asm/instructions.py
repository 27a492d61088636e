"""Runs a tile instruction, in whichever of the three forms it is written."""

from contextlib import suppress
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np

from ptojax.builder.calls import as_scalar, bound, is_in_phase, scalar_type
from ptojax.builder.leniency import CONCESSIONS, FOR_ALLOCATIONS, FOR_FIXED_SHAPES, Concession
from ptojax.builder.leniency.transfers import TRANSFERS
from ptojax.builder.tiles import TileHandle, unplaced
from ptojax.errors import PtoError, dims
from ptojax.frontends.asm.calls import Match, matches
from ptojax.frontends.asm.frame import Frame, Pointer
from ptojax.frontends.asm.mixing import PACKED, pack_product
from ptojax.frontends.asm.places import make_tile, window_of
from ptojax.frontends.asm.scalars import Counts, as_element
from ptojax.frontends.asm.tree import Item, Name, Op, shown
from ptojax.frontends.asm.types import GlobalType, TileType, Type
from ptojax.isa.forms import read_attribute
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.record import REQUIRED, Instruction, Operand
from ptojax.isa.regions import Memory, round_up
from ptojax.isa.sizes import WHOLE
from ptojax.isa.tile.convert import TCVT
from ptojax.isa.tile.limits.convert import bytes_to_wrap_f32
from ptojax.isa.tile.shuffle import TFILLPAD
from ptojax.isa.tile.sort import TMRGSORT_LISTS, TSORT32
from ptojax.numerics.dtypes import F32, I16, U8, U16, U32, DType
from ptojax.numerics.host import is_traced
from ptojax.targets import BLOCK_BYTES
from ptojax.trace.printing.spelling import DEFAULTS, LENIENT


def run_instruction(frame: Frame, op: Op) -> list[Any] | None:
    match = _match(frame, op)
    form, held = match.op, dict[str, Any]()
    for name, item in match.items.items():
        operand = form.operand[name]
        may_be_tile = isinstance(item, Name) and (operand.is_place or operand.kind == "scalar or tile")
        if may_be_tile and (item.text in frame.values or not operand.is_written):
            held[name] = _place(frame, item)
    for position, operand in enumerate(x for x in form.results if x.name in match.items):
        if not isinstance(held.get(operand.name), TileHandle | Window):
            item = match.items[operand.name]
            held[operand.name] = _new_result(frame, op, match, operand, held, position)
            if isinstance(item, Name) and item.text not in frame.values:
                frame.values[item.text] = held[operand.name]
            elif isinstance(item, Name) and isinstance(counts := frame.values[item.text], Counts):
                counts.tile = held[operand.name]
    _issue(frame, op, match, held)
    if not op.results:
        return None
    made = sorted((x for x in form.results if x.name in match.items), key=lambda x: list(match.items).index(x.name))
    return [held[operand.name] for operand in made]


def _place(frame: Frame, item: Name) -> Any:
    value = frame.value(item)
    return value.tile or value if isinstance(value, Counts) else value


def _sort(frame: Frame, item: Item) -> str:
    if not isinstance(item, Name):
        return "value"
    value = frame.values.get(item.text)
    if isinstance(value, Pointer):
        raise PtoError(f"{shown(item)} is a pointer; give it a shape with pto.make_tensor_view", item.where)
    return (
        "window" if isinstance(value, Window) else "tile" if isinstance(value, TileHandle | Counts | None) else "value"
    )


def _match(frame: Frame, op: Op) -> Match:
    _unfold_indices(frame, op)
    items = [*op.operands, *(item for group in op.groups.values() for item in group)]
    sorts = tuple(_sort(frame, item) for item in items)
    if (found := frame.core.shared.get((op, sorts))) is None:
        found = frame.core.shared[op, sorts] = matches(op, dict(zip(items, sorts, strict=True)))
    _check_types(frame, op.operands or op.groups.get("ins", []), op.types if op.result_types else [])
    _check_types(frame, op.groups.get("outs", []), op.result_types)
    return found[0] if len(found) == 1 else max(found, key=lambda match: _fitness(frame, op, match))


def _check_types(frame: Frame, items: list[Item], types: list[Type]) -> None:
    for item, kind in zip(items, types if len(types) == len(items) else (), strict=False):
        tile = frame.values.get(item.text) if isinstance(item, Name) else None
        if isinstance(item, Name) and isinstance(tile, TileHandle) and isinstance(kind, TileType):
            has_own_shape = tile.ref.parent_end is None and not kind.counts_pairs
            is_elsewhere = kind.loc not in (None, tile.space, "scaling")
            if kind.dtype is not tile.ref.dtype or is_elsewhere or (has_own_shape and kind.shape != tile.shape):
                actual = f"{dims(tile.shape)}x{tile.ref.dtype} in {tile.space} memory"
                raise PtoError(f"{shown(item)} is {actual}, but the type written here is another", item.where)


def _unfold_indices(frame: Frame, op: Op) -> None:
    """`%tile[%r, %c]` is short for three operands."""
    for items in (op.operands, op.groups.get("ins", [])):
        for position, item in enumerate(items):
            if isinstance(item, Name) and item.indices and isinstance(frame.values.get(item.text), TileHandle):
                items[position : position + 1] = [item._replace(indices=None), *item.indices]


def _fitness(frame: Frame, op: Op, match: Match) -> tuple[bool, ...]:
    form = match.op
    values = {name: frame.values.get(item.text) for name, item in match.items.items() if isinstance(item, Name)}
    tiles = {name: value.ref for name, value in values.items() if isinstance(value, TileHandle)}
    for kind in (op.result_types or op.types)[-1:]:
        if len(op.results) == 1 and isinstance(kind, TileType) and kind.loc and form.results:
            made = TileRef("", Memory(kind.loc), 0, kind.dtype, kind.shape, kind.layout or "row_major", kind.shape)
            tiles.setdefault(form.results[0].name, made)
    is_at_home = all(x.memory.space in (form.operand[name].spaces or [x.memory.space]) for name, x in tiles.items())
    applies = is_at_home
    with suppress(AttributeError):  # the test may read a result that is yet to be made
        applies = form.applies(form.pack(**tiles, **match.attributes))
    if form is TFILLPAD and {"dst", "src"} <= tiles.keys():
        applies = tiles["dst"].shape == tiles["src"].shape
    if form is TMRGSORT_LISTS and "tmp" in tiles:  # the manual leaves scratch out, and it holds all the lists
        applies = tiles["tmp"].shape[1] > max(tile.shape[1] for name, tile in tiles.items() if name.startswith("src"))
    return is_at_home, applies


def _new_result(
    frame: Frame, op: Op, match: Match, operand: Operand, held: dict[str, Any], position: int
) -> TileHandle:
    form, item = match.op, match.items[operand.name]
    if operand.name == "executed":
        return TileHandle(frame.builder, unplaced(frame.builder, (1, BLOCK_BYTES // U16.size), U16), (1, 4))
    if operand.kind == "window":
        raise PtoError(f"{op.name} writes to a view, so it makes no value")
    if operand.role == "inout":
        if not isinstance(old := frame.values.get(item if isinstance(item, str) else item.text), TileHandle):
            raise PtoError(f"{op.name} reads its destination, which must exist already: name it with outs or into")
        return old
    stated = op.result_types[position : position + 1] or op.result_types[:1]
    sources = [x for x in form.sources if isinstance(held.get(x.name), TileHandle)]
    if not stated and (
        not sources or (operand.type, operand.extent) == (sources[0].type, sources[0].extent) or len(op.types) == 1
    ):
        stated += [kind for kind in op.types if isinstance(kind, TileType)][-1:]
    loc = {"m2l": "left", "m2r": "right", "m2b": "bias", "m2s": "scaling", "a2m": "mat"}.get(op.name[-3:])
    loc = loc or (operand.spaces or ("vec",))[0]
    valid = _implied_valid(match, operand, held)
    if stated and isinstance(stated[0], TileType):
        tile = make_tile(frame, stated[0], loc=loc)
        if valid and None in stated[0].valid:
            tile.set_valid(valid)
        return tile
    dtype = _implied_type(form, operand, held)
    if not dtype or not valid:
        raise PtoError(
            f"the {'shape' if dtype else 'type'} of the result of {op.name} cannot be inferred; write its type out"
        )
    if valid[1] == 1 and "col_major" in operand.layouts:
        ref = unplaced(frame.builder, (round_up(valid[0] or 1, BLOCK_BYTES // dtype.size), 1), dtype, loc, "col_major")
    else:
        down, across = (1, BLOCK_BYTES * 8 // dtype.bits) if loc in ("vec", "bias", "scaling") else (32, 32)
        ref = unplaced(frame.builder, (round_up(valid[0] or 1, down), round_up(valid[1] or 1, across)), dtype, loc)
    return TileHandle(frame.builder, ref, valid)


def _implied_valid(match: Match, operand: Operand, held: dict[str, Any]) -> tuple[int, int] | None:
    """What the sources say of a result's valid shape."""
    form = match.op
    known = {x.name: match.attributes.get(x.name, x.default) for x in form.attributes}
    for name, extent in form.shaped:
        if isinstance(place := held.get(name), TileHandle | Window):
            ref = place.ref if isinstance(place, TileHandle) else place
            known.setdefault("itemsize", ref.dtype.size)
            for size, count in zip(extent, ref.valid, strict=True):
                known.setdefault(size.text, count)
    with suppress(KeyError):
        if operand.extent and WHOLE not in operand.extent:
            for size in operand.extent:
                if size.otherwise and size.text not in known:
                    known[size.text] = size.otherwise(known)
            return operand.extent[0].of(known), operand.extent[1].of(known)
    return None


def _implied_type(form: Instruction, operand: Operand, held: dict[str, Any]) -> DType | None:
    """For the manual's `<...>`."""
    letters = {x.type: _dtype(held[x.name]) for x in form.typed if isinstance(held.get(x.name), TileHandle | Window)}
    rows = [dict(zip(form.letters, row, strict=True)) for table in (form.types or {}).values() for row in table]
    fitting = {row.get(str(operand.type)) for row in rows if all(row.get(str(k), x) is x for k, x in letters.items())}
    dtype: Any = U8 if operand.kind == "mask" else letters.get(operand.type, operand.type)
    if isinstance(dtype, str):
        dtype = U32 if dtype == "I" else fitting.pop() if len(fitting) == 1 else None
    return dtype if isinstance(dtype, DType) else None


def _dtype(place: TileHandle | Window) -> DType:
    return place.ref.dtype if isinstance(place, TileHandle) else place.dtype


def _issue(frame: Frame, op: Op, match: Match, held: dict[str, Any]) -> None:
    form = match.op
    given: dict[str, Any] = {name: place.ref for name, place in held.items() if isinstance(place, TileHandle)}
    for operand in form.operands:
        if operand.kind == "image" and operand.name in given and not given[operand.name].image:
            raise PtoError(f"{operand.name} of {op.name} must be a tile with an image attribute")
    for name, place in held.items():
        if isinstance(place, Window):
            given[name] = _window(frame, form, name, place, match.items[name], given)
    for operand in form.operands:
        if not operand.is_place and operand.name not in given and operand.role != "state":
            given[operand.name] = _number(frame, match, operand, given)
    concessions = _concessions(frame, op)
    if not frame.core.is_as_recorded:
        _complete(frame, op, form, given)
        if form.name in TRANSFERS and (whole := _as_typed(frame, op, form, given)):
            given[TRANSFERS[form.name][1]], concessions = whole, (*concessions, *FOR_ALLOCATIONS)
    prepared = frame.builder.prepare(form, bound(form, form.pack(**given), held), concessions)
    phase, waits = op.attributes.get("accPhase", op.attributes.get("stPhase")), frame.waits(op)
    is_phased = is_in_phase(phase and str(phase).lower(), op.name)
    frame.note(op, frame.builder.emit(prepared, waits, is_phased) if prepared else waits)


def _concessions(frame: Frame, op: Op) -> tuple[Concession, ...]:
    """The assembler refuses valid shapes that disagree, if it can see them."""
    if LENIENT in op.attributes:
        return CONCESSIONS[frame.builder.target]
    return FOR_FIXED_SHAPES[frame.builder.target] if _is_lenient_and_fixed(frame, op) else frame.builder.concessions


def _is_lenient_and_fixed(frame: Frame, op: Op) -> bool:
    is_open = any(isinstance(kind, TileType) and None in kind.valid for kind in (*op.types, *op.result_types))
    return not (is_open or frame.builder.common.is_strict)


def _as_typed(frame: Frame, op: Op, form: Instruction, given: dict[str, Any]) -> Window | None:
    """The window of a transfer, if it was cut shorter than its type and its tile say.

    The assembler makes the type's sizes template arguments, and those prevail over the ones that come at run time.
    """
    tile, window = (given[name] for name in TRANSFERS[form.name])
    sizes = next((kind.shape for kind in (*op.types, *op.result_types) if isinstance(kind, GlobalType)), None) or ()
    whole: Window = window._replace(shape=tuple(size or 0 for size in sizes))
    is_longer = len(sizes) == len(window.shape) and all(map(int.__ge__, whole.shape, window.shape))
    if whole == window or not (is_longer and whole.valid == tile.valid and _is_lenient_and_fixed(frame, op)):
        return None
    fault = f"the view was cut to {dims(window.shape)}, but a chip moves the {dims(whole.shape)} of its type"
    frame.builder.warn("out-of-bounds", f"{form} on {frame.builder.target}: {fault}; write ? there [rule window-shape]")
    return whole


def _complete(frame: Frame, op: Op, form: Instruction, given: dict[str, Any]) -> None:
    """What the assembler makes of the text before it calls the intrinsic: it supplies scratch, for one."""
    if PACKED in op.attributes and form.cost_class == "cube":
        pack_product(op, form, given)
    if form is TSORT32 and "tmp" not in given and given["src"].valid[1] % 32:
        given["tmp"] = unplaced(frame.builder, (1, round_up(given["src"].shape[1], 32)), given["src"].dtype)
    if form is TCVT and "tmp" not in given and given["src"].dtype.is_float and not given["dst"].dtype.is_float:
        dst, src = given["dst"], given["src"]
        may_wrap = frame.builder.target in TCVT.scratch and (src.dtype, dst.dtype) == (F32, I16)
        words = bytes_to_wrap_f32(dst, src) // U32.size if may_wrap else 0
        given["tmp"] = unplaced(frame.builder, (1, max(words, 64)), U32)
    repeats_block = frame.builder.target.repeats_row_blocks or "ptojax.whole_block" in op.attributes
    # It spreads one value over each row, where the intrinsic would repeat a block of them.
    is_spread = form.name.startswith("TROWEXPAND") and "src1" in given and not repeats_block
    if is_spread and given["src0"].valid == given["dst"].valid and given["src1"].valid[1] > 1:
        given["src1"] = given["src1"]._replace(valid=(given["src1"].valid[0], 1))


def _window(frame: Frame, form: Instruction, name: str, view: Window, item: Name, tiles: dict[str, Any]) -> Window:
    partners = [tiles[x.name] for x in form.operands if x.name in tiles and x.is_place and x.role != "tmp"]
    if not partners or not isinstance(tile := partners[0], TileRef):
        return view
    alike = [tiles[x.name].dtype for x in form.operands if x.type == form.operand[name].type and x.name in tiles]
    if alike and alike[0].size == view.dtype.size and not frame.core.is_as_recorded:  # as in C, only widths must agree
        view = view._replace(dtype=alike[0])
    if item.indices is None or form.name not in ("TLOAD", "TSTORE", "TSTORE_FP"):
        return view
    valid, rank, offsets = tile.packed(tile.valid), len(view.shape), frame.integers(item.indices)
    if not 0 < len(offsets) <= rank:
        raise PtoError(f"a {dims(view.shape)} view takes up to {rank} indices, not {len(offsets)}", item.where)
    return window_of(
        view, (*[0] * rank, *offsets)[-rank:], (*[1] * rank, *valid)[-rank:] if rank != 1 else (prod(valid),)
    )


def _number(frame: Frame, match: Match, operand: Operand, places: dict[str, Any]) -> Any:
    form, item = match.op, match.items.get(operand.name)
    if operand.role == "attribute":
        if item is not None:
            return frame.integer(item)
        if operand.name not in match.attributes and operand.name in DEFAULTS:
            is_left_to_intrinsic = form is TCVT and not places["src"].dtype.is_float  # see docs/assembly.md
            return None if is_left_to_intrinsic else read_attribute(operand, DEFAULTS[operand.name], form.name)
        return match.attributes.get(operand.name, operand.default)
    if item is None and (item := match.attributes.get(operand.name, operand.default)) in (None, REQUIRED):
        return None
    dtype = scalar_type(form, operand, places)
    if operand.kind != "words":
        number = frame.value(item)
        return as_scalar(shown(item), number if is_traced(number) else as_element(shown(item), number, dtype), dtype)
    words = [as_element(shown(word), frame.value(word), dtype) for word in (item if isinstance(item, list) else [item])]
    return Scalar(dtype, jnp.stack(words) if is_traced(words) else np.array(words))
