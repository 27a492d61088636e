"""How an accumulator is scaled and rectified on its way out, which stores, moves and queues say alike."""

from typing import Any

import numpy as np

from ptojax.builder.tiles import TileHandle
from ptojax.numerics.dtypes import F32, I8, DType
from ptojax.numerics.host import to_numpy, to_scalar

SIGNED_RESULT = 1 << 46


def scale_bits(scale: Any) -> int:
    return int(to_numpy(to_scalar("the scale", scale, F32)).view(np.uint32))


def quantisation_word(bits: int, dtype: DType) -> int:
    """`bits` hold the scale, and any offset or shift. The type of the result is added."""
    return bits | SIGNED_RESULT * (dtype is I8)


def draining(name: str, dtype: DType, scale: TileHandle | int | None, relu: bool) -> tuple[str, dict[str, Any]]:
    """The instruction, `name` or its `_FP` form, and its options. `scale` is a word's bits, or a tile of words."""
    options: dict[str, Any] = {"relu": True} if relu else {}
    if isinstance(scale, TileHandle):
        return f"{name}_FP", options | {"fp": scale}
    return name, options if scale is None else options | {"pre_quant": quantisation_word(scale, dtype)}
