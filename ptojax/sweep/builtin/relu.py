"""Sweeps of `ptojax.ops.relu`: on finite inputs, every strategy gives the value of one reference."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, ShapeDtypeStruct

from ptojax.frontends.python import INTRINSICS, GlobalTensor, kernel
from ptojax.isa.record import Pipe
from ptojax.numerics.dtypes import DType
from ptojax.ops import relu_tiling
from ptojax.ops.pipeline import stream
from ptojax.ops.strategies import STRATEGIES
from ptojax.sweep.base.arrays import Words
from ptojax.sweep.base.inputs import finite, generate
from ptojax.sweep.builtin.suite import OUTPUT, FixedSweep
from ptojax.targets import CHIPS

_SIZE = 1021  # ends inside a 32-byte block in every type


def _relu_sweep(dtype: DType) -> FixedSweep:
    """Each strategy that takes the type fills one row of `out`."""
    strategies = [name for name, recipes in STRATEGIES.items() if dtype in recipes]

    def relu(x: GlobalTensor, out: GlobalTensor) -> None:
        for strategy, row in zip(strategies, out, strict=True):
            tiling = relu_tiling(_SIZE, dtype, strategy=strategy, cores=1)
            stream(x, row, tiling, STRATEGIES[strategy][dtype].prepare)
            INTRINSICS["pipe_barrier"](Pipe.ALL)

    def inputs(seed: Array, case: Array) -> dict[str, Words]:
        return {"x": finite(generate(seed, case, 0, dtype, (_SIZE,)), dtype)}

    def expected(x: Words) -> dict[str, Words]:
        sign = np.array(1 << 8 * x[-1].itemsize - 1, x[-1].dtype)
        # A negative float times a slope of zero is -0, which has the value of +0.
        zeros = np.array([sign * (dtype.is_float and name == "tbe-vlrelu") for name in strategies], sign.dtype)
        return {OUTPUT: tuple(jnp.where(x[-1] >= sign, zeros[:, None], word) for word in x)}

    def describe_lane(inputs: dict[str, Any], lane: tuple[int, ...]) -> dict[str, Any]:
        return {f"x ({strategies[lane[0]]})": inputs["x"][lane[1]]}

    shapes = {"x": (_SIZE,), OUTPUT: (len(strategies), _SIZE)}
    arguments = {name: ShapeDtypeStruct(shape, dtype.numpy) for name, shape in shapes.items()}
    return FixedSweep(
        f"relu-{dtype}", kernel(relu), arguments, inputs, expected, describe_lane, CHIPS, has_lowering=False
    )


RELU_SWEEPS: tuple[FixedSweep, ...] = tuple(map(_relu_sweep, STRATEGIES["ascendc"]))
