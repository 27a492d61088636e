"""What PyPTO Pro code names outside kernels as well as inside: types, annotations and enumerations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, Flag, IntEnum
from typing import Any, ClassVar, NoReturn

from ptojax.errors import PtoError
from ptojax.isa.vf.operation import describe
from ptojax.numerics.dtypes import U8, DType, find_dtype
from ptojax.trace.blame import calling_line

BOOL = DType("bool", U8.numpy, 1, is_float=False, bits=8)
DATA_TYPES = {"DT_BOOL": BOOL} | {
    f"DT_{theirs}": find_dtype(ours)
    for theirs, ours in {
        **{f"INT{bits}": f"i{bits}" for bits in (4, 8, 16, 32, 64)},
        **{f"UINT{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
        "FP16": "f16",
        "BF16": "bf16",
        "FP32": "f32",
        "FP8E4M3FN": "f8e4m3",
        "FP8E5M2": "f8e5m2",
        "FP8E8M0": "f8e8m0",
        "HF8": "hif8",
        "FP4E2M1": "f4e2m1",
        "FP4E1M2": "f4e1m2",
    }.items()
}

Dimension = Enum("Dimension", "DYNAMIC STATIC")
TensorLayout = Enum("TensorLayout", "ND DN NZ ZN NN ZZ NC1HWC0 NDC1HWC0 FRACTAL_Z FRACTAL_Z_3D NCHW NCDHW")
TilePad = Enum("TilePad", "null zero max min", start=0)
AtomicType = Enum("AtomicType", "AtomicNone AtomicAdd")
AccPhase = Enum("AccPhase", "Unspecified Partial Final")
STPhase = Enum("STPhase", "Unspecified Partial Final")
AccToVecMode = Enum("AccToVecMode", "SingleModeVec0 SingleModeVec1 DualModeSplitM DualModeSplitN")
ReluPreMode = Enum("ReluPreMode", "NoRelu NormalRelu")
FillPadMode = Enum("FillPadMode", "NORMAL EXPAND INPLACE")
QuantMode = Enum("QuantMode", "SYM ASYM")
SyncCoreType = Enum("SyncCoreType", "AIV_ONLY AIC_ONLY MIX")
SyncAllMode = Enum("SyncAllMode", "HARD SOFT")
CacheLine = Enum("CacheLine", "SINGLE_CACHE_LINE ENTIRE_DATA_CACHE")
DcciDst = Enum("DcciDst", "AUTO CACHELINE_ALL CACHELINE_UB CACHELINE_OUT CACHELINE_ATOMIC")
MemDsb = Enum("MemDsb", "ALL DDR UB")
TLoadL2Hint = Enum(
    "TLoadL2Hint", "NormalFirstVictim NormalLastVictim NormalPersistent NotAllocKeep NotAllocClean NotAllocDrop"
)
TStoreL2Hint = Enum("TStoreL2Hint", "NormalFirstVictim NormalLastVictim NormalPersistent NotAllocClean")
HF32RoundMode = IntEnum("HF32RoundMode", "NEAREST_AWAY NEAREST_EVEN", start=0)
SaturationFlagMode = Enum("SaturationFlagMode", {"FLOAT": 48, "FLOAT8": 50, "INT": 53, "CAST": 59})
"""Each by its bit in the control register."""
Direction = Enum("Direction", "Input Output")


class SkCap(Flag):
    """How a kernel may be fused with its neighbours in a graph. Launched alone, it runs as any other."""

    CAP_0_SK_ONLY = 0
    CAP_1_EARLY_START_WAIT = 1
    CAP_2_EARLY_START_SET = 2
    CAP_4_DISABLE_DCCI_ALL = 4
    CAP_8_DISABLE_BATCHMODE_CHECK = 8
    CAP_16_BLOCKDIM_SCALE_UP = 16


class MemorySpace(Enum):
    Vec = "vec"
    Mat = "mat"
    Left = "left"
    Right = "right"
    Acc = "acc"
    Bias = "bias"
    Scaling = "scaling"
    ScaleLeft = "scale_left"
    ScaleRight = "scale_right"


@dataclass(frozen=True)
class Unsupported:
    """A name that ptojax lacks. A file may mention it; using it is an error."""

    _name: str

    def refusal(self) -> PtoError:
        return PtoError(f"{self._name} is not supported")

    def __getattr__(self, name: str) -> "Unsupported":
        if name.startswith("_"):
            raise AttributeError(name)
        return Unsupported(f"{self._name}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise self.refusal()._at(calling_line())

    def __getitem__(self, key: Any) -> "Unsupported":
        return self

    def __repr__(self) -> str:
        return self._name


class Namespace:
    def __init__(self, name: str, /, **members: Any) -> None:
        vars(self).update(members, _name=name)

    def __getattr__(self, name: str) -> Any:
        return getattr(Unsupported(self._name), name)


class Held:
    """What a kernel's names hold besides numbers and lists. Its code sees only the attributes listed in `members`."""

    noun: ClassVar[str]
    members: ClassVar[tuple[str, ...]] = ()


@dataclass(frozen=True)
class Builtin:
    """A function of the language, which only a kernel can call. `function` takes the core's state first."""

    name: str
    function: Callable[..., Any]
    is_scalar: bool = False
    """A vector function may call it too."""
    only_issues: bool = False
    """It does nothing but issue instructions, which its core and its arguments decide."""
    reach: Callable[..., Any] | None = None
    """For a load or a store, this tells which other offsets would only move its window."""

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise PtoError(f"{self.name} works only inside a kernel, whose source is read and never run", calling_line())


@dataclass(frozen=True)
class Tensor:
    """The annotation `Tensor[[dimensions], dtype]`, which may go on with a layout and a direction."""

    shape: Any
    dtype: Any
    layout: Any = TensorLayout.ND
    direction: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.layout, Direction):  # as in Tensor(shape, dtype, pl.Output)
            vars(self).update(direction=self.layout, layout=TensorLayout.ND)

    def __class_getitem__(cls, key: tuple[Any, ...]) -> "Tensor":
        direction = next((part for part in key if isinstance(part, Direction)), None)
        return replace(cls(*(part for part in key if not isinstance(part, Direction))), direction=direction)


@dataclass(frozen=True)
class Ptr:
    """The annotation `Ptr[dtype]`."""

    dtype: Any

    def __class_getitem__(cls, key: Any) -> "Ptr":
        return cls(key[0] if isinstance(key, tuple) and isinstance(key[-1], Direction) else key)


class Scalar:
    """The annotation `Scalar[dtype]`, which means what `dtype` alone does."""

    def __class_getitem__(cls, dtype: Any) -> Any:
        return dtype


@dataclass(frozen=True)
class TileType:
    shape: Any
    dtype: Any
    target_memory: Any = MemorySpace.Vec
    valid_shape: Any = None
    layout: Any = None
    fractal: Any = None
    pad: Any = None
    compact: Any = None


def data_type(name: str, given: Any) -> DType:
    if isinstance(given, Unsupported):
        raise given.refusal()
    if not isinstance(given, DType):
        raise PtoError(f"{name} must be a data type such as pl.DT_FP32, not {given!r}")
    return given


def stored_as(dtype: DType) -> DType:
    return U8 if dtype is BOOL else dtype


def expect(name: str, given: Any, kind: Any, noun: str = "") -> Any:
    if isinstance(given, kind):
        return given
    wanted = noun or getattr(kind, "noun", None) or f"a pl.{kind.__name__}"
    raise PtoError(f"{name} must be {wanted}, not {describe(given)}")
