"""What `import pypto_pro.language as pl` gives. Any other name may be mentioned, but using it is an error."""

import builtins
from typing import Any

from ptojax.builder.signals import CrossCoreMode
from ptojax.frontends.pypto import declarations, kernel, library, vector
from ptojax.frontends.pypto.pipelining.config import PipelineConfig, stage
from ptojax.frontends.pypto.simt import launching
from ptojax.isa.record import Pipe
from ptojax.isa.tile.convert import RoundMode
from ptojax.isa.vf import enums
from ptojax.numerics.formats import VFRoundMode

_DECLARED = (
    *("Ptr", "Scalar", "Tensor", "TileType", "MemorySpace", "TensorLayout", "TilePad"),
    *("AccPhase", "AccToVecMode", "AtomicType", "FillPadMode", "QuantMode", "ReluPreMode", "STPhase"),
    *("CacheLine", "DcciDst", "SyncAllMode", "SyncCoreType"),
    *("HF32RoundMode", "MemDsb", "SaturationFlagMode", "SkCap", "TLoadL2Hint", "TStoreL2Hint"),
)
_NAMES = {
    **{name: getattr(declarations, name) for name in _DECLARED},
    **declarations.DATA_TYPES,
    **declarations.Dimension.__members__,
    **declarations.Direction.__members__,
    **declarations.TensorLayout.__members__,
    **{name: value for name, value in vars(enums).items() if name[0].isupper() and name != "Enum"},
    **library.FUNCTIONS,
    "CrossCoreSyncMode": CrossCoreMode,
    "Layout": declarations.TensorLayout,
    "PipeType": Pipe,
    "RoundMode": RoundMode,
    "VFRoundMode": VFRoundMode,
    "Vf": vector.VF_NAMESPACE,
    "inline": lambda function: function,
    "jit": kernel.jit,
    "max": builtins.max,
    "min": builtins.min,
    "mutex": declarations.Namespace("pl.mutex", **{x: library.SYSTEM[x] for x in ("mutex_lock", "mutex_unlock")}),
    "pipeline": declarations.Namespace("pl.pipeline", stage=stage, PipelineConfig=PipelineConfig),
    "simt": launching.NAMESPACE,
    "system": declarations.Namespace("pl.system", **library.SYSTEM),
    "vector_function": kernel.vector_function,
}
__all__ = list(_NAMES)


def __getattr__(name: str) -> Any:
    return _NAMES[name] if name in _NAMES else getattr(declarations.Unsupported("pl"), name)
