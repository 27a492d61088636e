"""Unfolding a feature map into the left operand of a convolution's matrix product."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from math import prod
from typing import Any

import jax.numpy as jnp
from jax import Array

from ptojax.isa.operands import Format, Image
from ptojax.isa.record import Basis, Instruction, Note, Operands, Pipe, rule, types
from ptojax.isa.regions import Pair
from ptojax.isa.roles import attribute, result, scalar, source
from ptojax.isa.sizes import WHOLE_TILE
from ptojax.isa.tile import reach
from ptojax.isa.tile.limits.matmul import OVERWRITTEN, UNFOLDING_SOURCES, in_left_layout, map_is_still_set, walk_fits
from ptojax.numerics.bits import Value, broadcast, rearrange, select
from ptojax.numerics.dtypes import I32, DType
from ptojax.numerics.host import pad_value, to_value
from ptojax.targets import CHIPS, Target, by_target


class FmatrixMode(StrEnum):
    """There are two sets of registers, A and B. AUTO fills them from the tile; MANUAL takes them as they were set."""

    FMATRIX_A_AUTO = "FMATRIX_A_AUTO"
    FMATRIX_B_AUTO = "FMATRIX_B_AUTO"
    FMATRIX_A_MANUAL = "FMATRIX_A_MANUAL"
    FMATRIX_B_MANUAL = "FMATRIX_B_MANUAL"


_MODE = attribute("fmatrix_mode", FmatrixMode, FmatrixMode.FMATRIX_A_MANUAL, is_pure=False)
_IMAGE = source("src", WHOLE_TILE, kind="image", spaces=("mat",))


_SETTINGS: dict[str, Callable[[Image], Any]] = {
    "SETFMATRIX": lambda image: (image.shape[2:4], image.padding),
    "SET_IMG2COL_PADDING": lambda image: image.pad_value,
    "SET_IMG2COL_RPT": lambda image: 1,
}
_SHARED = by_target(a2a3=("SET_IMG2COL_PADDING", "SET_IMG2COL_RPT"), a5=(), cpu_sim=())
"""The registers of which there is only one, for both A and B."""
_MOVES_BY_UNFOLDING = by_target(a2a3=True, a5=False, cpu_sim=False)


def _register(o: Operands, name: str) -> str:
    return f"{name} {o.fmatrix_mode.split('_')[1]}"


def _set(name: str, o: Operands, target: Target) -> dict[str, Any]:
    registers = (f"{name} A", f"{name} B") if name in _SHARED[target] else (_register(o, name),)
    kept = {_register(o, OVERWRITTEN): False} if name == "SETFMATRIX" else {}
    return dict.fromkeys(registers, _SETTINGS[name](o.src.image)) | kept


def overwritten_by_move(o: Operands, target: Target) -> dict[str, bool]:
    """A chip may move fractals to the cube by unfolding them, as a map with a filter of one pixel."""
    if not _MOVES_BY_UNFOLDING[target] or o.src.memory.space != "mat" or o.src.image or reach.is_vector(o):
        return {}
    end, turns = o.dst.memory.space, reach.transposes(o)
    if not (o.src.dtype.size > 1 if turns else end == "left"):
        return {}
    return {f"{OVERWRITTEN} {'A' if end == 'left' else 'B'}": True}


def _set_by_itself(o: Operands, target: Target) -> dict[str, Any]:
    return {} if _is_manual(o) else {key: x for name in _SETTINGS for key, x in _set(name, o, target).items()}


def _is_manual(o: Operands) -> bool:
    return bool(o.fmatrix_mode.endswith("MANUAL"))


def _places(size: int, before: int, after: int, taps: int, stride: int, dilation: int) -> int:
    """How many positions a filter takes along one axis."""
    return (size + before + after - dilation * (taps - 1) - 1) // stride + 1


def _unfold(
    src: Value,
    pos_m: Array,
    pos_k: Array,
    *,
    image: tuple[int, ...],
    filter: Pair,
    stride: Pair,
    dilation: Pair,
    padding: tuple[int, ...],
    pad: Any,
    shape: Pair,
    dtype: DType,
) -> Value:
    (count, blocks, height, width, block), (left, right, top, bottom) = image, padding
    down = _places(height, top, bottom, filter[0], stride[0], dilation[0])
    across = _places(width, left, right, filter[1], stride[1], dilation[1])
    m, k = pos_m + jnp.arange(shape[0], dtype=jnp.int32)[:, None], pos_k + jnp.arange(shape[1], dtype=jnp.int32)
    n, c1, tap = m // (down * across), k // (block * prod(filter)), k // block % prod(filter)
    y = m // across % down * stride[0] + tap // filter[1] * dilation[0] - top
    x = m % across * stride[1] + tap % filter[1] * dilation[1] - left
    is_inside = (m >= 0) & (n < count) & (k >= 0) & (c1 < blocks) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
    positions = jnp.where(is_inside, (((n * blocks + c1) * height + y) * width + x) * block + k % block, 0)
    found = rearrange(lambda pixels: pixels.ravel()[positions], src)
    return select(is_inside, found, broadcast(to_value(pad_value(pad, dtype)), shape))


def _settings(o: Operands, registers: Mapping[str, Any]) -> dict[str, Any]:
    image = o.src.image
    fmatrix: Any = image.shape[2:4], image.padding
    pad = image.pad_value
    missing = []
    if _is_manual(o):
        fmatrix, pad = (registers.get(_register(o, name)) for name in ("SETFMATRIX", "SET_IMG2COL_PADDING"))
        needs = {"SETFMATRIX": True, "SET_IMG2COL_PADDING": any(image.padding), "SET_IMG2COL_RPT": True}
        missing = [name for name, is_needed in needs.items() if is_needed and _register(o, name) not in registers]
        missing += ["SETFMATRIX"] * (fmatrix is not None and fmatrix[0] != image.shape[2:4])
        missing += [OVERWRITTEN] * registers.get(_register(o, OVERWRITTEN), False)
    return {
        "filter": image.filter,
        "stride": image.stride,
        "dilation": image.dilation,
        "padding": fmatrix[1] if fmatrix else image.padding,
        "pad": "zero" if pad is None else pad,
        "unset": tuple(missing),
    }


@rule("registers", facts=by_target(CHIPS, a2a3=("SET_IMG2COL_RPT",), a5=()), source=UNFOLDING_SOURCES)
def _registers_are_set(o: Operands, needless: tuple[str, ...]) -> str | None:
    """In a MANUAL mode, SETFMATRIX has run for a map of this size, and on a5 SET_IMG2COL_RPT."""
    unset = [name for name in o.unset or () if name not in (*needless, "SET_IMG2COL_PADDING", OVERWRITTEN)]
    return f"in {o.fmatrix_mode}, {unset[0]} must first be given src; or choose an AUTO mode" if unset else None


@rule("padding-register", *CHIPS, severity="warning", basis=Basis.TEST)
def _padding_is_set(o: Operands, target: Target) -> str | None:
    """In a MANUAL mode, SET_IMG2COL_PADDING has run if the map has padding. Without it the padding is taken as zero."""
    is_unset = "SET_IMG2COL_PADDING" in (o.unset or ())
    return f"in {o.fmatrix_mode}, SET_IMG2COL_PADDING has not run, so zeros pad the map" if is_unset else None


@rule("format", source=UNFOLDING_SOURCES)
def _is_a_map(o: Operands, target: Target) -> str | None:
    """src is in NC1HWC0."""
    stored = o.src.image.format
    return None if stored is Format.NC1HWC0 else f"src must be in NC1HWC0, not {stored}"


@rule("filter", basis=Basis.CHOICE, on_arrays=True)
def _filter_fits(o: Operands, target: Target) -> str | None:
    """filter, stride and dilation are positive pairs, padding is four counts, and the filter fits the padded map."""
    pairs = o.filter, o.stride, o.dilation
    if any(len(pair) != 2 or min(pair) < 1 for pair in pairs) or len(o.padding) != 4 or min(o.padding) < 0:
        return "filter, stride and dilation must be two positive integers each, and padding four that are not negative"
    (height, width), (left, right, top, bottom) = o.src.image.shape[2:4], o.padding
    down, across = zip(*pairs, strict=True)
    fits = min(_places(height, top, bottom, *down), _places(width, left, right, *across)) > 0
    return None if fits else f"the filter is larger than the {height}x{width} map with its padding"


TIMG2COL = Instruction(
    name="TIMG2COL",
    summary="dst = the matrix with a row for each position of the filter and a column for each of (C1, its taps, C0),"
    " from row pos_m and column pos_k.",
    operands=(
        result("dst", spaces=("left",), layouts=()),
        _IMAGE,
        *(scalar(name, I32)._replace(default=0) for name in ("pos_m", "pos_k")),
        _MODE,
        attribute("filter", "integers", role="state"),
        *(attribute(name, "integers", (1, 1), "state") for name in ("stride", "dilation")),
        attribute("padding", "integers", (0, 0, 0, 0), "state"),
        attribute("pad", "pad", "zero", "state"),
        attribute("unset", "program", None, "state", is_pure=False),
    ),
    pipe=Pipe.MTE1,
    cost_class="transfer",
    meaning=_unfold,
    statics=lambda o, _: {"image": o.src.image.shape},
    state=_settings,
    types=types("floats,i8", "floats,ints"),
    sets=_set_by_itself,
    rules=(
        _is_a_map,
        _filter_fits,
        _registers_are_set,
        _padding_is_set,
        in_left_layout("dst", UNFOLDING_SOURCES),
        walk_fits,
        map_is_still_set,
    ),
    notes=(
        Note(Basis.CHOICE, "Past the last position or channel it gives the pad value. It never repeats or transposes."),
    ),
    example={"fmatrix_mode": "FMATRIX_A_AUTO", "rows": 30, "cols": 64, "pos_m": 3, "pos_k": 32},
)


def _setting(name: str, what: str) -> Instruction:
    return Instruction(
        name=name,
        summary=f"Keep {what} for this core's later TIMG2COL in a MANUAL mode.",
        operands=(_IMAGE._replace(role="tmp", type=None, extent=None), _MODE),
        pipe=Pipe.S,
        cost_class="scalar",
        sets=lambda o, target: _set(name, o, target) if _is_manual(o) else {},
    )


SETFMATRIX = _setting("SETFMATRIX", "the height, width and padding of src")
SET_IMG2COL_PADDING = _setting("SET_IMG2COL_PADDING", "the pad value of src")
SET_IMG2COL_RPT = _setting("SET_IMG2COL_RPT", "a repeat count of 1")

FAMILY = (TIMG2COL, SETFMATRIX, SET_IMG2COL_PADDING, SET_IMG2COL_RPT)
