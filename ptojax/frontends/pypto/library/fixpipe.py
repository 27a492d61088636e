"""The `scale`, `relu_pre_mode` and `phase` of a store or a move."""

from typing import Any

import numpy as np

from ptojax.builder import fixpipe
from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.declarations import ReluPreMode, STPhase, expect
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue
from ptojax.isa.vf.integers import Runtime
from ptojax.isa.vf.operation import describe
from ptojax.numerics.dtypes import I64, U64, DType

_MOST_COLUMNS = 512


def draining(name: str, src: PlacedTile, dtype: DType, scale: Any, relu_pre_mode: Any) -> tuple[str, dict[str, Any]]:
    """The intrinsic, `name` or its `_FP` form, and its options for a result of `dtype`."""
    is_rectified = expect("relu_pre_mode", relu_pre_mode or ReluPreMode.NoRelu, ReluPreMode) is ReluPreMode.NormalRelu
    if src.space != "acc" and (is_rectified or scale is not None):
        raise PtoError(f"scale and relu_pre_mode need a tile in Acc memory, not in {src.space}")
    words = None if scale is None else _words(scale) if isinstance(scale, PlacedTile) else _word(scale)
    return fixpipe.draining(name, dtype, words, is_rectified)


def is_phased(phase: Any) -> bool:
    return expect("phase", phase or STPhase.Unspecified, STPhase) is not STPhase.Unspecified


def _word(scale: Any) -> int:
    if isinstance(scale, Runtime):  # it already is the word
        return scale % 2**64
    if isinstance(scale, int | float | np.float32):
        return fixpipe.scale_bits(scale)
    advice = "; load it, and move it to a tile in MemorySpace.Scaling" if isinstance(scale, TensorValue) else ""
    given = f"a run-time {scale.dtype}" if hasattr(scale, "ndim") else describe(scale)
    raise PtoError(f"scale must be a constant, a run-time f32 or integer, or a tile, not {given}{advice}")


def _words(tile: PlacedTile) -> PlacedTile:
    if tile.space != "scaling":
        raise PtoError(f"a tile of scales must be in MemorySpace.Scaling, not in {tile.space} memory")
    if tile.dtype is not I64:
        raise PtoError(f"a tile of scales must be INT64, as torch_npu.npu_trans_quant_param gives, not {tile.dtype}")
    if tile.shape[0] != 1 or tile.shape[1] % 16 or tile.shape[1] > _MOST_COLUMNS:
        needs = f"one row, with a multiple of 16 columns up to {_MOST_COLUMNS}"
        raise PtoError(f"a tile of scales must have {needs}, not {dims(tile.shape)}")
    return tile.view(dtype=U64)
