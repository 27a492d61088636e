"""Kernels in plain Python, under the names of the C++ intrinsics. `ptojax` exports all that is listed here."""

from collections.abc import Callable
from functools import partial
from typing import Any, overload

from ptojax.builder import fixpipe
from ptojax.errors import PtoError
from ptojax.frontends.python.cores import (
    Queue,
    block_idx,
    block_num,
    core_kind,
    dcci,
    set_cross_core,
    sub_block_idx,
    wait_cross_core,
)
from ptojax.frontends.python.intrinsics import Event, intrinsic
from ptojax.frontends.python.tensor import GlobalTensor
from ptojax.frontends.python.tile import ConvTile, Tile
from ptojax.isa.hints import ElementType
from ptojax.isa.record import Pipe
from ptojax.isa.tile import FORMS, MULTI_CARD, refuse_if_multi_card
from ptojax.isa.tile.convert import RoundMode, SaturationMode
from ptojax.isa.tile.gather import MaskPattern
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import find_dtype
from ptojax.trace.cores import CoreKind


@overload
def kernel(function: Callable[..., None], *, mixed: bool = False, kind: CoreKind | None = None) -> Kernel: ...
@overload
def kernel(*, mixed: bool = False, kind: CoreKind | None = None) -> Callable[[Callable[..., None]], Kernel]: ...
def kernel(function: Callable[..., None] | None = None, *, mixed: bool = False, kind: CoreKind | None = None) -> Any:
    """Make a `Kernel` of a function that issues tile instructions. Its array arguments arrive as `GlobalTensor`s.

    With `mixed`, each block runs the function three times at once: on a cube and on two vector cores. With a `kind`,
    "cube" or "vector", each block is one core of that kind. With neither, it is one core that has every pipe.
    """
    if kind not in ((None,) if mixed else (None, "cube", "vector")):
        raise PtoError(f"kind must be 'cube' or 'vector', and is for a kernel that is not mixed; it cannot be {kind!r}")
    if function is None:
        return partial(kernel, mixed=mixed, kind=kind)
    if not callable(function):
        raise PtoError(f"ptojax.kernel decorates a function, not {function!r}; choose a target with .on(...)")
    made = Kernel(function, GlobalTensor)
    made._options = made._options._replace(is_mixed=mixed, core_kind=kind)
    return made


def quant_word(scale: float, dtype: ElementType) -> int:
    """The `pre_quant` that multiplies an accumulator by `scale` on its way to a result of `dtype`."""
    return fixpipe.quantisation_word(fixpipe.scale_bits(scale), find_dtype(dtype))


INTRINSICS = {name: intrinsic(forms) for name, forms in FORMS.items()}
_GENERATED = INTRINSICS | {pipe.value: pipe for pipe in Pipe}
REFUSED = {name: partial(refuse_if_multi_card, name) for name in MULTI_CARD}
globals().update(_GENERATED | REFUSED)

__all__ = [
    "ConvTile",
    "Event",
    "GlobalTensor",
    "MaskPattern",
    "Queue",
    "RoundMode",
    "SaturationMode",
    "Tile",
    "block_idx",
    "block_num",
    "core_kind",
    "dcci",
    "kernel",
    "quant_word",
    "set_cross_core",
    "sub_block_idx",
    "wait_cross_core",
]
__all__ += _GENERATED
