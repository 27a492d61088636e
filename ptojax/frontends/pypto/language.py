"""What `import pypto_pro.language as pl` gives. Any other name may be mentioned, but using it is an error."""

import builtins
from typing import Any

from ptojax.frontends.pypto import declarations, kernel, library, vector
from ptojax.isa.record import Pipe
from ptojax.isa.vf import enums
from ptojax.numerics.formats import VFRoundMode

_DECLARED = ("AtomicType", "MemorySpace", "Ptr", "Scalar", "Tensor", "TensorLayout", "TilePad", "TileType")
_NAMES = {
    **{name: getattr(declarations, name) for name in _DECLARED},
    **declarations.DATA_TYPES,
    **declarations.Dimension.__members__,
    **declarations.TensorLayout.__members__,
    **{name: value for name, value in vars(enums).items() if name[0].isupper() and name != "Enum"},
    **library.FUNCTIONS,
    "PipeType": Pipe,
    "VFRoundMode": VFRoundMode,
    "Vf": vector.VF_NAMESPACE,
    "jit": kernel.jit,
    "max": builtins.max,
    "min": builtins.min,
    "system": declarations.Namespace("pl.system", **library.SYSTEM),
    "vector_function": kernel.vector_function,
}
__all__ = list(_NAMES)


def __getattr__(name: str) -> Any:
    return _NAMES[name] if name in _NAMES else getattr(declarations.Unsupported("pl"), name)
