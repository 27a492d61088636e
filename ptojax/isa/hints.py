"""What type checkers are told about the arguments and results of public functions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypeAlias

import jax
import numpy as np
from numpy.typing import DTypeLike, NDArray

from ptojax.isa.stages import Pipe
from ptojax.numerics.dtypes import DType
from ptojax.numerics.int64 import Int64Pair

Array: TypeAlias = NDArray[Any] | np.generic | jax.Array | Int64Pair
Number: TypeAlias = float | Array
"""An array counts if it has no axes."""
Sizes: TypeAlias = Sequence[SupportsIndex]
"""Not a pair even for a tile, since the length of a tensor's `shape` is not known before it runs."""
TypeName: TypeAlias = Literal[
    "f16", "bf16", "f32", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64",
    "f8e4m3", "f8e5m2", "f8e8m0", "hif8", "f4e2m1", "f4e1m2", "i4",
]  # fmt: skip
ElementType: TypeAlias = TypeName | DTypeLike | DType
"""Any string passes, as types are often held in variables. The names are there to be completed."""
Location: TypeAlias = Literal["vec", "mat", "left", "right", "acc", "bias", "scaling", "scale_left", "scale_right"]
PipeLike: TypeAlias = Pipe | Literal[
    "S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "ALL",
    "PIPE_S", "PIPE_V", "PIPE_M", "PIPE_MTE1", "PIPE_MTE2", "PIPE_MTE3", "PIPE_FIX", "PIPE_ALL",
]  # fmt: skip
FormatName: TypeAlias = Literal[
    "NC1HWC0", "NDC1HWC0", "GNC1HWC0", "NCHW", "GNCHW", "NHWC", "NCDHW", "FRACTAL_Z", "FRACTAL_Z_3D"
]
CrossCoreModeName: TypeAlias = Literal["inter_block", "inter_subblock", "intra_block", "unicast_block"]

if TYPE_CHECKING:

    class Result(jax.Array, Any):  # type: ignore[misc]
        """A JAX array, as a rule. It passes for anything, since 64-bit integers come in the form that was given."""
