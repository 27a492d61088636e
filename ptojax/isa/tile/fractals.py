"""The cube's own operations, beneath the tile instructions: they bring factors to it as fractals, and multiply them.

A tile here only says where bytes lie, so the rules of the library that is built on these do not bind them.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ptojax.isa.record import Instruction, types
from ptojax.isa.roles import attribute, result, source
from ptojax.isa.rules import one_of
from ptojax.isa.tile import matmul
from ptojax.isa.tile.bursts import has_equal_ends, starts_a_block, stays_in_memory
from ptojax.isa.tile.convert import RoundMode
from ptojax.isa.tile.memory import TLOAD
from ptojax.isa.tile.moves import TMOV_BIAS, moved
from ptojax.numerics.bits import from_bits, to_bits
from ptojax.numerics.dtypes import ALL, F32, FLOATS, I8, DType
from ptojax.numerics.floats import FORMATS
from ptojax.numerics.formats import values_of

CUT = replace(
    TLOAD,
    name="copy_gm_to_fractals",
    summary="Cut a matrix in global memory into blocks in mat memory. Zeros fill up the last block of each row.",
    operands=(TLOAD.operand["dst"]._replace(spaces=("mat",)), *TLOAD.operands[1:]),
    types=types(a5="all"),
    rules=(*(x for x in TLOAD.rules if x.name == "window-shape"), stays_in_memory, starts_a_block),
    notes=(),
)

_FED = "left", "right", "scale_left", "scale_right", "bias", "scaling"
FEED = replace(
    TMOV_BIAS,
    name="copy_cbuf_to_cube",
    summary="Copy fractals, scales or a table from mat memory to the cube, where 16-bit biases become f32.",
    operands=(result("dst", None, spaces=_FED, layouts=()), source("src", None, "S", spaces=("mat",), layouts=())),
    applies=lambda _: True,
    types=types(a5=" ".join(["f16,bf16:f32", *(f"{dtype}:{dtype}" for dtype in ALL)])),
    rules=(has_equal_ends, stays_in_memory, starts_a_block),
    effects=lambda op, o, mode: [moved(op, o, mode, o.src.region(o.src.valid), o.dst.region(o.dst.valid))],
)


@cache
def _finite_codes(dtype: DType) -> NDArray[np.uint8]:
    """For each code of a narrow float, that of the number which a saturating product takes it for."""
    values = values_of(dtype)
    largest = np.abs(values[np.isfinite(values)]).max()
    wanted = np.nan_to_num(values, nan=0, posinf=largest, neginf=-largest)
    return np.asarray(np.argmax(wanted[:, None] == values, axis=1), np.uint8)


def _finite(x: Array, dtype: DType) -> Array:
    if dtype in FLOATS:
        return from_bits(FORMATS[dtype].saturated(to_bits(x)), x)
    return jnp.asarray(_finite_codes(dtype))[to_bits(x)]


def _product(
    *operands: Any, names: tuple[str, ...], types: Any, tf32: RoundMode | None, saturates: bool, flush: bool
) -> Array:
    clamps = saturates and I8 not in types
    given = (_finite(x, t) if clamps and n in ("a", "b") else x for x, t, n in zip(operands, types, names, strict=True))
    shortening = tf32 and (matmul.TF32_BITS, tf32)
    total = matmul.product(*given, names=names, types=types, shortening=shortening, flush=flush)
    return _finite(total, F32) if clamps else total


def _multiplying(name: str, *middle: str, **more: Any) -> Instruction:
    op = matmul.multiplying(
        name,
        "dst = a @ b, plus acc or bias. If it saturates, infinities become the largest numbers, and NaN zero.",
        matmul.ROWS_OF_A,
        "acc?",
        *middle,
        "bias?",
        **more,
    )
    rules = [x for x in op.rules if not x.is_for_check]
    return replace(
        op,
        operands=(*op.operands[:-1], attribute("tf32", RoundMode, None), attribute("saturates", "flag", False)),
        meaning=partial(_product, names=tuple(x.name for x in op.sources)),
        state=None,
        rules=(
            *rules,
            one_of("tf32", None, RoundMode.CAST_RINT, RoundMode.CAST_ROUND),
            stays_in_memory,
            starts_a_block,
        ),
    )


MULTIPLY = _multiplying("multiply_fractals", "a", "b", types=types(a5=matmul.TYPES_ON_A5))
MULTIPLY_SCALED = _multiplying(
    "multiply_scaled_fractals", "a", "a_scale", "b", "b_scale", types=types(a5=matmul.SCALED_TYPES)
)

FAMILY = (CUT, FEED, MULTIPLY, MULTIPLY_SCALED)
