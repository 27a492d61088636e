"""How PTO assembly spells things, for the printer and for the parser."""

import json
import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cache
from math import copysign, isfinite, isnan
from typing import Any

from ptojax.errors import dims
from ptojax.isa.operands import Layout, OutsideView, TileRef, Window
from ptojax.isa.record import Instruction, Operand
from ptojax.numerics.dtypes import ALL, DType, find_dtype
from ptojax.targets import BLOCK_BYTES, LOCATIONS
from ptojax.trace.table import Instr

FORM_NAMES = ("dps", "ssa", "sync")
_RESPELLED = {"u8": "ui8", "u16": "ui16", "u32": "ui32", "u64": "ui64", "f8e4m3": "f8E4M3FN", "f8e5m2": "f8E5M2"}
_RESPELLED |= {"f8e8m0": "!pto.f8E8M0", "hif8": "!pto.hif8", "f4e2m1": "!pto.f4E2M1x2", "f4e1m2": "!pto.f4E1M2x2"}
TYPE_NAMES: dict[DType, str] = {dtype: _RESPELLED.get(dtype.name, dtype.name) for dtype in ALL}
ELEMENT_TYPES = {name.removeprefix("!pto."): dtype for dtype in ALL for name in (dtype.name, TYPE_NAMES[dtype])}
ELEMENT_TYPES |= {f"si{bits}": find_dtype(f"i{bits}") for bits in (8, 16, 32, 64)}
ELEMENT_TYPES |= {"f8E4M3": find_dtype("f8e4m3"), "half": find_dtype("f16"), "float": find_dtype("f32")}

LAYOUTS: dict[tuple[str, str], Layout] = {
    ("row_major", "none_box"): "row_major",
    ("col_major", "none_box"): "col_major",
    ("col_major", "row_major"): "nz",
    ("row_major", "col_major"): "zn",
    ("row_major", "row_major"): "zz",
    ("col_major", "col_major"): "nn",
}
"""By the order of the fractals, and the order within one."""
PADS = ("null", "zero", "max", "min")

ATTRIBUTES: dict[str, tuple[str, str | None]] = {
    "cmp_mode": ("cmpMode", "cmp"),
    "round_mode": ("rmode", "round_mode"),
    "sat_mode": ("satmode", "saturation_mode"),
    "mask_pattern": ("maskPattern", "mask_pattern"),
    "precision": ("precisionType", "precision"),
    "atomic": ("atomicType", "atomic_type"),
    "relu": ("reluPreMode", None),
    "oob": ("gatherOob", "oob"),
    "scale_alg": ("quantScaleAlg", "quant_scale_alg"),
    "grp_axis": ("grpAxis", None),
    "is_binary": ("isBinary", None),
    "hist_byte": ("byte", None),
    "print_format": ("printFormat", "print_format"),
}
"""The assembler's key, and the name of its enumeration, where a record's attribute is called otherwise."""
DEFAULTS = {"cmp_mode": "EQ", "hist_byte": 1, "sat_mode": "OFF"}
"""The assembler's, where the C++ intrinsic has none or another."""
AS_RECORDED, AUTO_SYNC, LENIENT = "ptojax.as_recorded", "ptojax.auto_sync", "ptojax.lenient"
ASSEMBLED, UNCACHED, ATOMIC = "ptojax.assembled", "ptojax.uncached", "ptojax.atomic"
OUTSIDE, OUTSIDE_VIEW = "ptojax.outside", "ptojax.outside_view"
"""The attributes by which a printed trace says what the dialect cannot. docs/assembly.md lists them."""
ENUM_ALIASES = {
    "atomic_add": "add",
    "atomic_none": "none",
    "normal_relu": True,
    "no_relu": False,
    "axis0": 0,
    "axis1": 1,
}


def mnemonic(op: Instruction) -> str:
    name = op.name.lower()
    return name.replace("_", ".") if name.startswith(("tmatmul", "tgemv")) else name


def is_written_as_operand(operand: Operand) -> bool:
    return operand.role not in ("attribute", "state") or operand.name in (
        "index_row",
        "index_col",
        "block_len",
        "address",
    )


@cache
def in_text_order(op: Instruction) -> list[Operand]:
    """That of the intrinsic, but with scratch behind the other tiles, and the interleaves counting upwards."""
    operands = [operand for operand in op.operands if operand.role != "state"]
    if "INTERLEAVE" in op.name:
        return sorted(operands, key=lambda operand: operand.name)
    last = max((position for position, operand in enumerate(operands) if operand.is_place), default=0)
    return [
        x for _, x in sorted(enumerate(operands), key=lambda pair: last + 0.5 if pair[1].role == "tmp" else pair[0])
    ]


def identifier(text: str) -> str:
    return re.sub(r"[^\w$.]", "_", text) or "_"


def shaped(shape: Sequence[object], dtype: DType) -> str:
    return "x".join(map(str, (*shape, TYPE_NAMES[dtype])))


def tile_type(tile: TileRef, head: str, has_open_size: bool) -> str:
    """The compact syntax, which leaves out what is usual."""
    element = tile.dtype.name if tile.dtype.bits == 4 else TYPE_NAMES[tile.dtype]  # pairs could not be odd
    fields = [tile.memory.space if tile.memory.space in LOCATIONS else "mat", f"{dims(tile.shape)}x{element}"]
    if has_open_size or tile.valid != tile.shape:
        fields.append(f"valid={'?x?' if has_open_size else dims(tile.valid)}")
    if tile.layout != "row_major" or tile.memory.space != "vec":
        outer, inner = next(order for order, layout in LAYOUTS.items() if layout == tile.layout)
        fields += [f"blayout={outer}", *[f"slayout={inner}"] * bool(tile.block)]
    if tile.block not in (0, BLOCK_BYTES // tile.dtype.size):
        fields.append(f"fractal={32 if tile.block == 2 else 1024}")
    if tile.pad is not None:
        fields.append(f"pad={PADS.index(tile.pad) if isinstance(tile.pad, str) else f'value({_number(tile.pad)})'}")
    if tile.compact:
        fields.append(f"compact={tile.compact}")
    return f"!pto.{head}<{', '.join(fields)}>"


def stated_attributes(instr: Instr) -> dict[str, Any]:
    """Those that a reader would not assume, under the assembler's keys."""
    stated: dict[str, Any] = {}
    for operand, value in zip(instr.op.operands, instr.operands, strict=True):
        is_assumed = value == operand.default and operand.name not in DEFAULTS
        if operand.role == "attribute" and not is_written_as_operand(operand) and not is_assumed:
            key, enumeration = ATTRIBUTES.get(operand.name, (operand.name, None))
            if isinstance(value, StrEnum) or value is None:
                word = "DEFAULT" if value is None else value.name.removeprefix("CAST_")
                value = _Verbatim(f"#pto<{enumeration or operand.name} {word.lower() if key == 'cmpMode' else word}>")
            stated[key] = value
    return stated


def outside_attribute(window: Window) -> dict[str, Any]:
    key = OUTSIDE_VIEW if isinstance(window.outside, OutsideView) else OUTSIDE
    return {key: window.outside} if window.outside else {}


def _number(value: float) -> str:
    return "-nan" if isnan(value) and copysign(1, value) < 0 else repr(value)


class _Verbatim(str):
    pass


def attribute_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key} = {attribute_text(inner)}' for key, inner in value.items())}}}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(attribute_text, value))}]"
    if isinstance(value, float) and not isfinite(value):
        return _number(value)
    return value if isinstance(value, _Verbatim) else json.dumps(value)
