"""Operations on sources with different valid regions. Where only one is valid, it is copied."""

from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from ptojax.errors import dims
from ptojax.isa.record import Basis, Instruction, Note, Operands, VectorOperation, rule, types
from ptojax.isa.roles import result, source
from ptojax.isa.sizes import Extent, Size
from ptojax.isa.tile.arithmetic import USUAL
from ptojax.isa.tile.lanes import NAN_WINS, in_any_layout
from ptojax.isa.tile.limits.kinds import has_elements
from ptojax.isa.tile.limits.partial import narrower_apart, owns_its_rows
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, corner, fitted, select
from ptojax.numerics.elements import CmpMode
from ptojax.targets import A2A3, A5, CPU_SIM, Target, by_target

_FIRST, _SECOND = (Size("rows0"), Size("cols0")), (Size("rows1"), Size("cols1"))
_BOTH: Extent = (
    Size("rows", otherwise=lambda known: max(known["rows0"], known["rows1"])),
    Size("cols", otherwise=lambda known: max(known["cols0"], known["cols1"])),
)
_EXAMPLE = {"rows": 13, "cols": 61, "rows0": 9, "cols0": 61, "rows1": 13, "cols1": 61}


@rule("one-is-full", on_arrays=True, source="a2a3/TPartOp.hpp a5/TPartBinOps.hpp")
def _one_is_full(o: Operands, target: Target) -> str | None:
    """One source has the valid shape of dst, and the other's is no larger."""
    shapes = o.src0.valid, o.src1.valid
    if o.dst.valid in shapes and tuple(map(max, *shapes)) == o.dst.valid:
        return None
    valid = f"the valid shapes of src0 and src1 are {dims(shapes[0])} and {dims(shapes[1])}"
    return f"{valid}; one must equal that of dst, {dims(o.dst.valid)}, and the other be no larger"


def _combined(
    src0: Value, src1: Value, *, element: Any, shape: Any, rows0: Any, cols0: Any, rows1: Any, cols1: Any, flush: bool
) -> Value:
    src0, src1 = fitted(src0, shape), fitted(src1, shape)
    in_first, in_second = corner(shape, rows0, cols0), corner(shape, rows1, cols1)
    return select(in_first & in_second, element(src0, src1, flush=flush), select(in_first, src0, src1))


_OPERANDS, _ON_LAYOUTS = in_any_layout(
    (result("dst", _BOTH), source("src0", _FIRST), source("src1", _SECOND)), (A5, CPU_SIM), "a5/TPartBinOps.hpp"
)


def _combining(name: str, formula: str, element: Any, cost: VectorOperation, on_a5: str, *notes: Note) -> Instruction:
    return Instruction(
        name=name,
        summary=f"dst = {formula} where both are valid, else whichever is.",
        operands=_OPERANDS,
        recipe=("lanes", cost),
        meaning=partial(_combined, element=element),
        types=types(USUAL, on_a5),
        rules=(*_ON_LAYOUTS, _one_is_full, narrower_apart, owns_its_rows),
        notes=notes,
        example=_EXAMPLE,
    )


TPARTADD = _combining("TPARTADD", "src0 + src1", elements.add, "binary", "numbers")
TPARTMUL = _combining("TPARTMUL", "src0 * src1", elements.multiply, "multiply", "floats,ints")
TPARTMAX = _combining("TPARTMAX", "max(src0, src1)", elements.maximum, "binary", "numbers", NAN_WINS)
TPARTMIN = _combining("TPARTMIN", "min(src0, src1)", elements.minimum, "binary", "numbers", NAN_WINS)


def _chosen(
    *operands: Array,
    beats: CmpMode,
    nan_picks_second: bool,
    shape: Any,
    rows0: Any,
    cols0: Any,
    rows1: Any,
    cols1: Any,
    flush: bool,
) -> tuple[Value, Value]:
    src0, src1, index0, index1 = (fitted(x, shape) for x in operands)
    wins = elements.compare(src1, src0, beats, flush=flush)
    if nan_picks_second:
        wins |= jnp.isnan(jnp.asarray(src0)) | jnp.isnan(jnp.asarray(src1))
    takes_second = jnp.logical_not(corner(shape, rows0, cols0)) | (corner(shape, rows1, cols1) & wins)
    return select(takes_second, src1, src0), select(takes_second, index1, index0)


_NAN_PICKS_SECOND = by_target(a2a3=True, a5=False, cpu_sim=False)
TPARTARGMAX, TPARTARGMIN = (
    Instruction(
        name=name,
        summary=f"dst = the {word} valid source, and dst_idx that source's index.",
        operands=(
            *(result("dst", _BOTH), source("src0", _FIRST), source("src1", _SECOND)),
            *(result("dst_idx", _BOTH, "I"), source("src0_idx", _FIRST, "I"), source("src1_idx", _SECOND, "I")),
        ),
        recipe=("lanes", "compare", "select", "select"),
        meaning=partial(_chosen, beats=beats),
        statics=lambda _, target: {"nan_picks_second": _NAN_PICKS_SECOND[target]},
        types=types("f16:i16,u16,i32,u32 f32:i32,u32", "f16:i16,u16,i32,u32 f32:i32,u32"),
        rules=(_one_is_full, has_elements("dst", "a2a3/TPartArgOp.hpp", A2A3), narrower_apart, owns_its_rows),
        notes=(
            Note(Basis.TEST, "On a tie src0 stays. The manual says src1."),
            Note(Basis.SOURCE, "If either is NaN, a2a3 takes src1 and a5 keeps src0."),
        ),
        example=_EXAMPLE,
    )
    for name, word, beats in (("TPARTARGMAX", "greater", CmpMode.GT), ("TPARTARGMIN", "lesser", CmpMode.LT))
)

FAMILY = (TPARTADD, TPARTMUL, TPARTMAX, TPARTMIN, TPARTARGMAX, TPARTARGMIN)
