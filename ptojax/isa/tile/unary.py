"""Functions of one tile."""

from functools import partial

import numpy as np
from jax import Array

from ptojax.isa.record import Basis, Note, Operands, types
from ptojax.isa.regions import Pair
from ptojax.isa.roles import SRC, TMP
from ptojax.isa.tile.arithmetic import MULTIPLY_TYPES, divide, dividing_by_tile
from ptojax.isa.tile.lanes import PRECISION, ROUNDED_ONCE, lanewise
from ptojax.isa.tile.limits.lanewise import with_a_scalar, with_one_tile
from ptojax.isa.tile.limits.temporaries import scratch_apart
from ptojax.numerics import elements, functions
from ptojax.numerics.bits import Value, broadcast
from ptojax.numerics.host import to_value
from ptojax.targets import A2A3, BLOCK_BYTES, TARGETS, by_target

REALS = types("f16,f32", "f16,f32", "floats")
unary = partial(lanewise, rules=with_one_tile())

TABS = unary(
    "TABS",
    "dst = |src|. The least integer stays negative.",
    elements.absolute,
    SRC,
    cost="unary",
    types=types("f16,f32", "f16,f32,i8,i16,i32", "floats,i64"),
    notes=(Note(Basis.DOCS, "-0 becomes +0."),),
)
TNEG = lanewise(
    "TNEG",
    "dst = -src.",
    elements.negate,
    SRC,
    cost="unary",
    types=MULTIPLY_TYPES,
    rules=with_a_scalar("a2a3/TMulS.hpp"),
    flat_on=TARGETS,
)
TRELU = unary(
    "TRELU",
    "dst = max(src, 0).",
    elements.relu,
    SRC,
    cost="unary",
    types=types("f16,f32,i32", "f16,f32,i32", "floats,i16"),
    notes=(Note(Basis.CHOICE, "NaN stays NaN, and -0 becomes +0."),),
)
TEXP, TLOG, TSQRT = (
    unary(name, f"dst = {formula}.", element, SRC, PRECISION, cost="function", types=REALS, notes=(ROUNDED_ONCE,))
    for name, formula, element in (
        ("TEXP", "e to the power of src", functions.exp),
        ("TLOG", "the natural logarithm of src", functions.log),
        ("TSQRT", "the square root of src", functions.sqrt),
    )
)


def _reciprocal(x: Value, *, flush: bool) -> Value:
    return divide(broadcast(to_value(np.ones((), x.dtype)), x.shape), x, flush=flush)


TRECIP = dividing_by_tile("TRECIP", "dst = 1 / src.", _reciprocal, SRC, PRECISION)


def _reciprocal_of_root(x: Array, *, in_two_steps: bool, flush: bool) -> Value:
    return _reciprocal(functions.sqrt(x, flush=flush), flush=flush) if in_two_steps else functions.rsqrt(x, flush=flush)


def _a_block(o: Operands) -> Pair:
    return 1, BLOCK_BYTES


_ROUNDS_THE_ROOT = by_target(a2a3=("with tmp",), a5=("with tmp", "alone"), cpu_sim=())
TRSQRT = lanewise(
    "TRSQRT",
    "dst = 1 / the square root of src.",
    _reciprocal_of_root,
    *(SRC, TMP.optional(), PRECISION),
    cost="unary",
    statics=lambda o, target: {"in_two_steps": ("alone" if o.tmp is None else "with tmp") in _ROUNDS_THE_ROOT[target]},
    types=REALS,
    rules=(*with_one_tile(lambda o: o.tmp is None), scratch_apart("a2a3/TUnaryOp.hpp", _a_block, A2A3)),
    scratch={A2A3: _a_block},
    notes=(ROUNDED_ONCE, Note(Basis.SOURCE, "a5 rounds the root, and then divides. So does a2a3 if there is a tmp.")),
)

FAMILY = (TABS, TNEG, TRELU, TEXP, TLOG, TSQRT, TRSQRT, TRECIP)
