"""The types and layouts that each move takes from one memory to another on a chip."""

from collections.abc import Mapping
from typing import TypeAlias

from ptojax.errors import listing
from ptojax.isa.record import Operands, Rule, chip_rule
from ptojax.isa.tile.fixpipe import is_queued
from ptojax.isa.tile.reach import FRACTAL_BYTES
from ptojax.numerics.dtypes import type_group
from ptojax.targets import A2A3, CHIPS, FRACTAL_ROWS, Target, by_target

_Table: TypeAlias = dict[Target, Mapping[str, str]]
"""By a route such as `mat>left`. One that is not listed takes all that the record does."""

FOR_THE_CUBE = "floats,i8,fp8,hif8,fp4,f8e8m0"
_IN_VEC = f"{FOR_THE_CUBE},i32"
_TOWARDS_THE_CUBE = dict.fromkeys(("vec>mat", "mat>scale_left", "mat>scale_right"), FOR_THE_CUBE)
_TYPES: dict[str, _Table] = {
    "TMOV": by_target(
        CHIPS,
        a2a3={"mat>scaling": "longs"},
        a5={"mat>scaling": "longs", "row_major>fractals": "floats,i8,u8,i32,fp8,hif8,fp4", **_TOWARDS_THE_CUBE},
    ),
    "TEXTRACT": by_target(CHIPS, a2a3={"vec>vec": "floats,ints"}, a5={"vec>vec": _IN_VEC, **_TOWARDS_THE_CUBE}),
    "TINSERT": by_target(CHIPS, a2a3={"vec>vec": "floats,ints"}, a5={"vec>vec": _IN_VEC, "vec>mat": _IN_VEC}),
}

_KEPT = "row_major>row_major nz>nz"
_ALSO_BANDS = f"{_KEPT} zz>zz zn>zn"
_DRAINED = "nz>row_major,col_major,nz"
_FEEDING_A5 = {
    "mat>left": "nz,zn,row_major,zz>nz",
    "mat>right": "nz,zn>zn",
    "mat>scale_left": "zz>zz",
    "mat>scale_right": "nn>nn",
    "vec>mat": _KEPT,
}
_LAYOUTS: dict[str, _Table] = {
    "TMOV": by_target(
        CHIPS,
        a2a3={"mat>left": "nz,zn,row_major,zz>zz,nz row_major>row_major", "mat>right": "nz,zn>zn", "acc>mat": "nz>nz"},
        a5={
            **_FEEDING_A5,
            "vec>vec": "row_major>row_major,nz,zn col_major>col_major zz>zz zn>zn",
            "acc>mat": _DRAINED,
            "acc>vec": _DRAINED,
        },
    ),
    "TEXTRACT": by_target(
        CHIPS,
        a2a3={"mat>left": "nz,zn,row_major,zz>zz", "mat>right": "nz,zn>zn", "vec>vec": _ALSO_BANDS, "acc>mat": "nz>nz"},
        a5={**_FEEDING_A5, "vec>vec": _ALSO_BANDS, "acc>mat": "nz>nz", "acc>vec": "nz>row_major"},
    ),
    "TINSERT": by_target(
        CHIPS,
        a2a3={"vec>vec": _ALSO_BANDS, "acc>mat": "nz>nz"},
        a5={"vec>vec": _ALSO_BANDS, "vec>mat": _ALSO_BANDS, "acc>mat": "nz>nz", "acc>vec": _DRAINED},
    ),
}


def route_of(o: Operands) -> str:
    return f"{o.src.memory.space}>{o.dst.memory.space}"


def is_cut(o: Operands) -> bool:
    """Whether rows become fractals within vec memory."""
    return route_of(o) == "vec>vec" and o.src.layout == "row_major" and bool(o.dst.block)


def sources_of(stem: str) -> str:
    name = f"T{stem[1:].capitalize()}"
    return f"a2a3/{name}.hpp common/arch/memory/{stem.lower()}_common.hpp a5/{name}.hpp"


def _spelled(o: Operands) -> str:
    return f"from {o.src.memory.space} to {o.dst.memory.space} memory"


def types_on_route(stem: str) -> Rule:
    @chip_rule("route-type", sources_of(stem), facts=_TYPES[stem])
    def has_its_type(o: Operands, table: Mapping[str, str]) -> str | None:
        """The vendor has code for the type on this route. Most routes lack 64-bit integers, and on a5 unsigned ones."""
        names = table.get("row_major>fractals" if stem == "TMOV" and is_cut(o) else route_of(o))
        if names is None or o.src.dtype in (able := type_group(names)):
            return None
        return f"{_spelled(o)} this does not compile for {o.src.dtype}; see the tiles as {listing(able)}"

    return has_its_type


def layouts_on_route(stem: str) -> Rule:
    @chip_rule("route-layout", f"{sources_of(stem)} a2a3/common.hpp a5/common.hpp", facts=_LAYOUTS[stem])
    def has_its_layouts(o: Operands, table: Mapping[str, str]) -> str | None:
        """The vendor has code for the two layouts on this route. On a2a3 an accumulator moves only into nz."""
        if route_of(o) not in table or is_queued(o.dst):
            return None
        pairs = [[side.split(",") for side in entry.split(">")] for entry in table[route_of(o)].split()]
        ends = [end for starts, ends in pairs if o.src.layout in starts for end in ends]
        if o.dst.layout in ends:
            return None
        starts = dict.fromkeys(start for starts, _ in pairs for start in starts)
        cure = f"make dst {listing(ends)}" if ends else f"make src {listing(starts)}"
        fault = f"{o.src.layout} into {o.dst.layout} does not compile, or does not move the right bytes"
        return f"{_spelled(o)}, {fault}; {cure}"

    return has_its_layouts


@chip_rule("drain-type", "a2a3/common.hpp", A2A3)
def drains_to_its_type(o: Operands, target: Target) -> str | None:
    """Unscaled, f32 becomes f16 or bf16, and i32 does not move. Scaled, f32 becomes i8. dst has blocks of 32 bytes."""
    if is_queued(o.dst):
        return None
    is_scaled, pair = "fp" in o._fields or o.pre_quant is not None, f"from {o.src.dtype} to {o.dst.dtype}"
    if not is_scaled and o.dst.dtype not in type_group("f16,bf16"):
        cure = "make dst f16 or bf16" if o.src.dtype.is_float else "give a quantisation word and a narrower dst"
        return f"a move {pair} does not compile; {cure}, or store src to global memory"
    if is_scaled and o.src.dtype.is_float and o.dst.dtype not in type_group("i8"):
        return f"a scaled move {pair} does not compile; make dst i8"
    if (fractal := FRACTAL_ROWS * o.dst.block * o.dst.dtype.size) > FRACTAL_BYTES:
        return f"a move into fractals of {fractal} bytes does not compile; give dst fractals of {FRACTAL_BYTES}"
    return None
