"""Scalars that only a run can know: those that a scope loads, and floats that change in its loops.

Each fills a register, and is worked on as one. They all count as one variable, so their accesses keep their order.
"""

from collections.abc import Sequence
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.asm.tree import Op
from ptojax.frontends.asm.types import ScalarType
from ptojax.isa.vf.builder import Builder, MaskOf
from ptojax.isa.vf.record import Mask, Register
from ptojax.isa.vf.vpto import SPELLINGS
from ptojax.isa.vf.vpto.spelling import Use
from ptojax.numerics.dtypes import UNSIGNED, DType

LOADS, STORES = ("load", "load_scalar"), ("store", "store_scalar")
ACCESSES = LOADS + STORES
BARRIERS = dict.fromkeys(("VS_ALL", "SV_ALL"), "VV_ALL") | {
    f"{a}_{b}": f"V{a.lstrip('V')}_V{b.lstrip('V')}"
    for a, b in map(str.split, ("VST LD", "VST ST", "VLD ST", "ST VLD", "ST VST", "LD VST"))
}
"""What the barriers for scalar accesses come to, as those are register accesses here."""
_INSTRUCTIONS = {f"{stem}{kind}": f"v{stem}" for stem in ("add", "sub", "mul") for kind in "if"}
_INSTRUCTIONS |= {f"{stem}{sign}": f"v{stem}" for stem in ("div", "max", "min", "shr") for sign in ("si", "ui")}
_INSTRUCTIONS |= {"andi": "vand", "ori": "vor", "xori": "vxor", "shli": "vshl", "divf": "vdiv", "negf": "vneg"}
_INSTRUCTIONS |= {"maximumf": "vmax", "minimumf": "vmin", "absf": "vabs", "sqrt": "vsqrt"}


def new_name(vf: Builder) -> str:
    return vf.fresh("scalar$")


def _emit(vf: Builder, name: str, result: DType | MaskOf | None, *operands: Any, **attributes: str) -> Any:
    vf.targets = [new_name(vf)] if result else []
    made = SPELLINGS.read(Use(vf, name, [result] if result else []), operands, attributes)
    return made[0] if made else None


def in_register(vf: Builder, scalar: Any, dtype: DType) -> Register:
    register: Register = scalar.seen_as(dtype) if isinstance(scalar, Register) else _emit(vf, "vbr", dtype, scalar)
    return register


def _all_lanes(vf: Builder) -> Mask:
    mask: Mask = _emit(vf, "pset_b8", MaskOf(UNSIGNED[1]), "PAT_ALL")
    return mask


def accessed(vf: Builder, op: Op, operands: Sequence[Any]) -> Register | None:
    if len(operands) != (2 if op.name in LOADS else 3) or not isinstance(
        dtype := getattr(operands[-2], "dtype", None), DType
    ):
        raise PtoError(f"{op.name} takes a pointer with an offset in brackets")
    if dtype.size == 8:
        raise PtoError(f"{op.name} of {dtype} is not supported in a vector scope")
    if op.name in LOADS:
        return in_register(vf, _emit(vf, "vlds", dtype, *operands, dist=f"BRC_B{8 * dtype.size}"), dtype)
    value = in_register(vf, operands[0], dtype)
    _emit(vf, "vsts", None, value, *operands[1:], Mask("unread", None), dist=f"1PT_B{8 * dtype.size}")
    return None


def computed(vf: Builder, op: Op, operands: Sequence[Any]) -> Register:
    name, dtype = op.name.partition(".")[2], op.last_type(ScalarType, "a scalar type").dtype
    if dtype and name in ("bitcast", "unrealized_conversion_cast") and isinstance(operands[0], Register):
        return operands[0].seen_as(dtype)
    if not dtype or name not in _INSTRUCTIONS:
        raise PtoError(f"{op.name} is not supported on a scalar that a vector scope has loaded or computed as a float")
    seen = UNSIGNED[dtype.size] if name.endswith("ui") else dtype
    sources = [in_register(vf, x, seen) for x in operands]
    return in_register(vf, _emit(vf, _INSTRUCTIONS[name], seen, *sources, _all_lanes(vf)), dtype)
