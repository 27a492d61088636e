"""Kernels in plain Python, under the names of the C++ intrinsics. `ptojax` exports all that is listed here."""

from collections.abc import Callable

from ptojax.errors import PtoError
from ptojax.frontends.tile.intrinsics import Event, block_idx, block_num, intrinsic
from ptojax.frontends.tile.tensor import GlobalTensor
from ptojax.frontends.tile.tile import ConvTile, Tile
from ptojax.isa.record import Pipe
from ptojax.isa.tile import FORMS, MULTI_CARD, refusing
from ptojax.isa.tile.convert import RoundMode, SaturationMode
from ptojax.isa.tile.gather import MaskPattern
from ptojax.launch.kernel import Kernel


def kernel(function: Callable[..., None]) -> Kernel:
    """Make a `Kernel` of a function that issues tile instructions. Its array arguments arrive as `GlobalTensor`s."""
    if not callable(function):
        raise PtoError(f"ptojax.kernel decorates a function, not {function!r}; choose a target with .on(...)")
    return Kernel(function, GlobalTensor)


INTRINSICS = {name: intrinsic(forms) for name, forms in FORMS.items()}
_GENERATED = INTRINSICS | {pipe.value: pipe for pipe in Pipe}
REFUSED = {name: refusing(name) for name in MULTI_CARD}
globals().update(_GENERATED | REFUSED)

__all__ = [
    "ConvTile",
    "Event",
    "GlobalTensor",
    "MaskPattern",
    "RoundMode",
    "SaturationMode",
    "Tile",
    "block_idx",
    "block_num",
    "kernel",
]
__all__ += _GENERATED
