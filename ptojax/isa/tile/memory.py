"""Moving data between tiles and global memory, and showing it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import StrEnum
from typing import Any

import numpy as np

from ptojax.errors import PtoError, dims
from ptojax.isa.effects import computed
from ptojax.isa.messages import on_host
from ptojax.isa.operands import TRANSPOSED, Format, Pad, Scalar, TileRef, Window
from ptojax.isa.record import Basis, Instruction, Note, Operands, Pipe, Rule, rule, types
from ptojax.isa.regions import Region, round_up
from ptojax.isa.roles import ANYWHERE, attribute, global_window, result, source
from ptojax.isa.rules import not_empty, one_of
from ptojax.isa.sizes import COLS, ROWS
from ptojax.isa.steps import Mode, Step, bind, copy, spoil
from ptojax.isa.tile import fixpipe, formats
from ptojax.isa.tile.limits import bursts as burst_limits
from ptojax.isa.tile.limits import transfers as limits
from ptojax.isa.tile.limits.tiles import whole_columns
from ptojax.isa.tile.views import unchanged
from ptojax.isa.tile.windows import beyond_array, contiguous_lines, is_matrix, matrices, misfit, row_axes, transfers
from ptojax.numerics import elements
from ptojax.numerics.bits import Value
from ptojax.numerics.dtypes import I4, DType, type_group
from ptojax.numerics.host import pad_value
from ptojax.targets import A2A3, A5, BLOCK_BYTES, CHIPS, FRACTAL_ROWS, Target, by_target

_MAX_A2A3_ROWS = 4095


class Atomic(StrEnum):
    NONE = "none"
    ADD = "add"
    MAX = "max"
    MIN = "min"


ATOMIC = attribute("atomic", Atomic, Atomic.NONE)
ATOMICS = {Atomic.ADD: elements.add, Atomic.MAX: elements.maximum, Atomic.MIN: elements.minimum}
_STORABLE = types("numbers,i4", "all")


def _transfer_rules(tile_name: str, window_name: str, source: str) -> tuple[Rule, ...]:
    @rule("window-shape", basis=Basis.CHOICE)
    def fits(o: Operands, target: Target) -> str | None:
        """The window has the tile's valid shape, its leading axes counting as rows, or it is cut into its fractals.
        One that has a format fits in the ConvTile.
        """
        if format := getattr(o, "format", None):
            return formats.load_misfit(o.src, o.dst, format)
        return misfit(getattr(o, window_name), getattr(o, tile_name), window_name, tile_name)

    @rule("window-layout", facts=by_target(a2a3=(), a5=("mat", "acc"), cpu_sim=("mat", "acc")), source=source)
    def runs_the_same_way(o: Operands, transposing: tuple[str, ...]) -> str | None:
        """The window is contiguous as the tile is stored. But a5 also loads contiguous columns into an nz mat tile,
        and stores them from an accumulator.
        """
        tile, window = getattr(o, tile_name), getattr(o, window_name)
        if getattr(o, "format", None) or not is_matrix(window, tile):
            return None
        transposes = tile.memory.space in transposing and tile.block and tile.dtype.bits > 4
        if contiguous_lines(window, tile) & {"along", "across" if transposes else ""}:
            return None
        lines = "columns" if tile.layout in TRANSPOSED else "rows"
        return f"{tile_name} is {tile.layout}, so the {lines} of {window_name} must be contiguous"

    @rule("fractals", *CHIPS, source=source)
    def converts(o: Operands, target: Target) -> str | None:
        """Only a load into mat and a store from acc cut a matrix into fractals or join them."""
        tile, window = getattr(o, tile_name), getattr(o, window_name)
        may = tile.memory.space == ("mat" if tile_name == "dst" else "acc") or tile.stored(tile.valid)[1] <= tile.block
        if may or not tile.block or not is_matrix(window, tile):
            return None
        return f"{tile_name} is {tile.layout}, so {window_name} must be cut into fractals too, not {dims(window.shape)}"

    @rule("row-count", A2A3, source=source)
    def few_rows(o: Operands, target: Target) -> str | None:
        """A tile without fractals moves at most 4,095 stored rows for each matrix of the window."""
        tile, window = getattr(o, tile_name), getattr(o, window_name)
        rows = row_axes(window, tile)[-1][0] if is_matrix(window, tile) else tile.stored(tile.valid)[0]
        if tile.block or tile.image or rows <= _MAX_A2A3_ROWS:
            return None
        return f"{tile_name} takes {rows} valid rows at once; one transfer moves at most {_MAX_A2A3_ROWS}"

    return fits, runs_the_same_way, converts, not_empty(tile_name, (A2A3,))._replace(source=source), few_rows


def stored_pad(pad: Pad, dtype: DType) -> Any:
    """The pad value as memory holds it: of a 4-bit type, two in a byte."""
    if dtype.bits > 4:
        return pad_value(pad, dtype)
    if not isinstance(pad, str):
        raise PtoError(f"the pad value of {dtype} must be 'zero', 'max' or 'min', not {pad}")
    code = {"zero": 0, "max": 7, "min": 8}[pad] if dtype is I4 else int(pad_value(pad, dtype))
    return np.array(0x11 * code, np.uint8)


def _present_transfers(window: Window, tile: TileRef) -> Iterable[tuple[Region, Region]]:
    if window.present in (None, window.valid):
        return transfers(window, tile)
    assert window.present
    rows, columns = map(min, window.present, window.valid)
    if not (rows and columns):
        return ()
    if window.valid == tile.valid:
        window = window._replace(shape=(*window.shape[:-2], rows, columns))
        tile = tile._replace(valid=(rows, columns))
    return transfers(window, tile)


def _load_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    tile: TileRef = o.dst
    if o.format:
        yield from formats.load_steps(o.src, tile, o.format)
        return
    if o.src.slack:
        yield beyond_array(o.src, tile.region())
    yield from (copy(outside, inside) for outside, inside in _present_transfers(o.src, tile))
    pad = tile.pad if not tile.block else "zero" if tile.memory.space == "mat" and is_matrix(o.src, tile) else None
    if pad is not None:
        stored = tile.region().T if tile.layout in TRANSPOSED else tile.region()
        (rows, columns), block = stored.valid, tile.block or BLOCK_BYTES // tile.dtype.size
        gap = stored.part(
            0, columns, (stored.box[0], block), (rows, min(round_up(columns, block), stored.box[1]) - columns)
        )
        yield copy(Scalar(tile.dtype, stored_pad(pad, tile.dtype)), gap)
    if tile.block == 2 and tile.layout in ("zz", "nn") and tile.stored(tile.shape)[0] > 1:
        stored = tile.region().T if tile.layout in TRANSPOSED else tile.region()
        rows, columns = stored.valid
        gap = stored.part(rows, 0, (FRACTAL_ROWS, stored.box[1]), (-rows % FRACTAL_ROWS, columns))
        yield copy(Scalar(tile.dtype, np.zeros((), tile.dtype.numpy)), gap)


@rule("format", facts=by_target(a2a3=False, a5=True, cpu_sim=True), source="a2a3/TLoad.hpp a5/TLoad.hpp")
def _can_convert(o: Operands, is_able: bool) -> str | None:
    """Only a5 converts a format, and only into mat memory."""
    if not o.format or (is_able and o.dst.memory.space == "mat"):
        return None
    return f"it cannot convert from {o.format}{' into vec memory' if is_able else ''}; use TTRANS"


TLOAD = Instruction(
    name="TLOAD",
    summary="Copy a window of a global tensor into the valid region of dst, or convert it from format into a ConvTile.",
    operands=(
        result("dst", spaces=("vec", "mat"), layouts=()),
        global_window("src", "in", extent=(~ROWS, ~COLS)),
        attribute("format", Format, None, is_pure=False, is_positional=False),
    ),
    pipe=Pipe.MTE2,
    cost_class="transfer",
    meaning=unchanged,
    is_lanewise=True,
    types=_STORABLE,
    rules=(
        *_transfer_rules("dst", "src", limits.LOADS),
        _can_convert,
        *limits.LOAD_RULES,
        *burst_limits.LOAD_RULES,
        whole_columns("dst", is_placed=False),
    ),
    effects=_load_steps,
    notes=(
        Note(
            Basis.SOURCE,
            "If dst has a pad value, it fills each row up to a multiple of 32 bytes. A matrix that is cut into fractals"
            " is filled so with zeros, and scales up to a multiple of 16 lines.",
        ),
        Note(
            Basis.TEST,
            "NHWC and NCHW become NC1HWC0, NCDHW becomes NDC1HWC0, and NCHW and NCDHW filters become FRACTAL_Z and"
            " FRACTAL_Z_3D, as (C1, D, H, W, N, C0). Zeros fill up the last block of channels.",
        ),
    ),
)


def _store_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    word = getattr(o, "pre_quant", None)
    for outside, inside in transfers(o.dst, o.src):
        if o.src.memory.space != "acc":
            moved = copy(inside, outside)
        else:
            if "fp" in o._fields:
                word = o.fp.part(0, inside.origin[1], (1, inside.box[1]), (1, inside.valid[1]))
            moved = computed(op, o, mode, [inside, word], [outside._replace(dtype=o.dst.dtype)])
        yield atomically(moved, o.atomic, mode.flush)


def atomically(step: Step, atomic: Atomic, flush: bool) -> Step:
    """The step that joins what `step` writes with what lay there."""
    if atomic is Atomic.NONE:
        return step
    function = bind(_accumulate, first=step.function, atomic=atomic, flush=flush)
    return step._replace(function=function, reads=(*step.writes, *step.reads))


def _accumulate(total: Value, *operands: Value, first: Any, atomic: Atomic, flush: bool) -> Value:
    return ATOMICS[atomic](total, operands[0] if first is None else first(*operands)[0], flush=flush)


@rule(
    "atomic-type",
    facts=by_target(a2a3="floats,i8,i16,i32", a5="floats,i8,i16,i32", cpu_sim="numbers"),
    source=limits.STORES,
)
def addable(o: Operands, able: str) -> str | None:
    """An atomic store adds floats or signed integers of up to 32 bits; on cpu_sim, any integers."""
    dtype = o.dst.dtype if o.src.memory.space == "acc" else o.src.dtype
    return None if o.atomic is Atomic.NONE or dtype in type_group(able) else f"an atomic store cannot add {dtype}"


@rule("from-mat", A5, source="a5/TStore.hpp")
def _not_from_mat(o: Operands, target: Target) -> str | None:
    """src is not in mat memory."""
    return "src must be in vec or acc memory, not mat" if o.src.memory.space == "mat" else None


_ATOMIC = ATOMIC._replace(is_pure=False)
_STORE_RULES = (
    *_transfer_rules("src", "dst", limits.STORES),
    one_of("atomic", Atomic.NONE, Atomic.ADD)._replace(source=limits.STORES),
    addable,
)
_STORED = global_window("dst", "out", extent=(~ROWS, ~COLS))

TSTORE = Instruction(
    name="TSTORE",
    summary="Copy the valid region of src into a window of a global tensor, or with atomic, add it.",
    operands=(_STORED, source("src", spaces=("vec", "mat"), layouts=()), _ATOMIC),
    applies=lambda o: o.src.memory.space != "acc",
    pipe=Pipe.MTE3,
    cost_class="transfer",
    meaning=unchanged,
    is_lanewise=True,
    types=_STORABLE,
    rules=(*_STORE_RULES, _not_from_mat, *limits.STORE_RULES, *burst_limits.STORE_RULES),
    effects=_store_steps,
    notes=(Note(Basis.CHOICE, "Cores add in turn, from core 0. On a chip their order varies, and so do float sums."),),
)
TSTORE_ACC, TSTORE_FP = fixpipe.draining_forms(
    TSTORE,
    ("Store", "Store"),
    pipe=Pipe.FIX,
    meaning=fixpipe.drain,
    is_lanewise=False,
    rules=(*_STORE_RULES, *limits.ACCUMULATOR_RULES, *burst_limits.ACCUMULATOR_RULES),
)
TSTORE_FP = replace(TSTORE_FP, rules=(*TSTORE_FP.rules, limits.scales_are_aligned))


def _prefetch_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    if o.dst.layout == "row_major" and o.dst.dtype.numpy == o.src.dtype.numpy and is_matrix(o.src, o.dst):
        yield from (copy(outside, inside) for outside, inside in transfers(o.src, o.dst))
    else:
        yield spoil(o.dst.footprint)


TPREFETCH = Instruction(
    name="TPREFETCH",
    summary="Warm the cache with a window, by loading it through dst piece by piece.",
    operands=(result("dst", None, layouts=()), global_window("src", "in", None)),
    pipe=Pipe.MTE2,
    cost_class="transfer",
    types=_STORABLE,
    rules=(limits.prefetch_stays_inside,),
    effects=_prefetch_steps,
    notes=(
        Note(
            Basis.CHOICE,
            "A window with the type and valid shape of a row-major dst is loaded. Otherwise dst holds poison.",
        ),
    ),
)
TPREFETCH_ASYNC = Instruction(
    name="TPREFETCH_ASYNC",
    summary="Ask for a window to be brought into the cache. No result depends on it.",
    operands=(global_window("src", "in", None),),
    pipe=Pipe.S,
    cost_class="none",
)


class PrintFormat(StrEnum):
    Width8_Precision4 = "8.4"
    Width8_Precision2 = "8.2"
    Width10_Precision6 = "10.6"


def _print(values: Any, rows: Any, columns: Any, *, title: str, form: PrintFormat) -> None:
    spec = f"{form}f" if values.dtype.kind not in "iu" else f"{form.partition('.')[0]}d"
    lines = (" ".join(format(x, spec) for x in row.tolist()) for row in values[:rows, :columns])
    print(f"{title}, valid {rows}x{columns}", *lines, sep="\n")


def _print_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    is_tile = isinstance(o.src, TileRef)
    title = f"TPRINT {o.src.memory.space if is_tile else o.src.memory.owner} {dims(o.src.shape)} {o.src.dtype}"
    action = bind(_print, title=title, form=o.print_format)
    for region in [o.src.region()] if is_tile else matrices(o.src):
        yield Step(bind(on_host, action=action), (region,), (), region.valid, is_output=True)


@rule("print-mat", A5, source="a2a3/TPrint.hpp")
def _not_of_mat(o: Operands, target: Target) -> str | None:
    """src is not in mat memory."""
    return "a tile in mat memory cannot be printed" if o.src.memory.space == "mat" else None


_FORMAT = attribute("print_format", PrintFormat, PrintFormat("8.4"))
TPRINT = Instruction(
    name="TPRINT",
    summary="Print the valid region of a tile when the kernel runs.",
    operands=(
        source("src", None, spaces=("vec", "mat", "acc"), layouts=()),
        global_window("tmp", "tmp", None).optional(),
        _FORMAT,
    ),
    pipe=Pipe.S,
    stages=dict.fromkeys(CHIPS, lambda o: "ALL S ALL" if getattr(o, "tmp", None) else "ALL S"),
    cost_class="scalar",
    types=types("f16,f32,ints", "f16,f32,ints", "bf16"),
    rules=(_not_of_mat, limits.prints_through_tmp),
    effects=_print_steps,
    notes=(Note(Basis.CHOICE, "The layout of the text is ours. Under vmap, each case prints."),),
    example={"src": {"valid": (1, 4)}},
)
TPRINT_WINDOW = replace(
    TPRINT,
    summary="Print a window when the kernel runs.",
    operands=(global_window("src", "in"), _FORMAT),
    rules=(),
)

# No chip has these two. They let a test put any bytes into any tile, and see them afterwards.
PRELOAD = replace(
    TLOAD,
    name="preload",
    operands=(result("dst", None, None, **ANYWHERE), global_window("src", "in")),
    types=None,
    rules=(),
    effects=lambda op, o, mode: [copy(o.src.region(), o.dst.footprint._replace(box=o.src.valid))],
)
DUMP = replace(
    PRELOAD,
    name="dump",
    operands=(global_window("dst", "out"), source("src", None, None, **ANYWHERE)),
    effects=lambda op, o, mode: [copy(o.src.region(o.src.valid), o.dst.region())],
)

FAMILY = (TLOAD, TSTORE, TSTORE_ACC, TSTORE_FP, TPREFETCH, TPREFETCH_ASYNC, TPRINT, TPRINT_WINDOW)
