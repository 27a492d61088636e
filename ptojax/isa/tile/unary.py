"""Functions of one tile."""

import numpy as np
from jax import Array

from ptojax.isa.record import Basis, Note, types
from ptojax.isa.roles import SRC, TMP
from ptojax.isa.tile.arithmetic import MULTIPLY_TYPES, divide, dividing, floats_apart
from ptojax.isa.tile.lanes import PRECISION, ROUNDED_ONCE, lanewise
from ptojax.numerics import elements, functions
from ptojax.numerics.bits import Value, broadcast
from ptojax.numerics.host import to_value
from ptojax.targets import A2A3, BLOCK_BYTES, TARGETS, by_target

REALS = types("f16,f32", "f16,f32", "floats")

TABS = lanewise(
    "TABS",
    "dst = |src|. The least integer stays negative.",
    elements.absolute,
    SRC,
    cost="unary",
    types=types("f16,f32", "f16,f32,i8,i16,i32", "floats,i64"),
    notes=(Note(Basis.DOCS, "-0 becomes +0."),),
)
TNEG = lanewise("TNEG", "dst = -src.", elements.negate, SRC, cost="unary", types=MULTIPLY_TYPES, flat_on=TARGETS)
TRELU = lanewise(
    "TRELU",
    "dst = max(src, 0).",
    elements.relu,
    SRC,
    cost="unary",
    types=types("f16,f32,i32", "f16,f32,i32", "floats,i16"),
    notes=(Note(Basis.CHOICE, "NaN stays NaN, and -0 becomes +0."),),
)
TEXP, TLOG, TSQRT = (
    lanewise(name, f"dst = {formula}.", element, SRC, PRECISION, cost="function", types=REALS, notes=(ROUNDED_ONCE,))
    for name, formula, element in (
        ("TEXP", "e to the power of src", functions.exp),
        ("TLOG", "the natural logarithm of src", functions.log),
        ("TSQRT", "the square root of src", functions.sqrt),
    )
)


def _reciprocal(x: Value, *, flush: bool) -> Value:
    return divide(broadcast(to_value(np.ones((), x.dtype)), x.shape), x, flush=flush)


TRECIP = dividing("TRECIP", "dst = 1 / src.", _reciprocal, SRC, PRECISION, rules=(floats_apart,))


def _reciprocal_of_root(x: Array, *, in_two_steps: bool, flush: bool) -> Value:
    return _reciprocal(functions.sqrt(x, flush=flush), flush=flush) if in_two_steps else functions.rsqrt(x, flush=flush)


_ROUNDS_THE_ROOT = by_target(a2a3=("with tmp",), a5=("with tmp", "alone"), cpu_sim=())
TRSQRT = lanewise(
    "TRSQRT",
    "dst = 1 / the square root of src.",
    _reciprocal_of_root,
    *(SRC, TMP.optional(), PRECISION),
    cost="unary",
    statics=lambda o, target: {"in_two_steps": ("alone" if o.tmp is None else "with tmp") in _ROUNDS_THE_ROOT[target]},
    types=REALS,
    scratch={A2A3: lambda o: (1, BLOCK_BYTES)},
    notes=(ROUNDED_ONCE, Note(Basis.SOURCE, "a5 rounds the root, and then divides. So does a2a3 if there is a tmp.")),
)

FAMILY = (TABS, TNEG, TRELU, TEXP, TLOG, TSQRT, TRSQRT, TRECIP)
