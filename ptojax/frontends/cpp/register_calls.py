"""The calls of register code in C++: their operands, and the register operation that each means."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.cpp.choices import Choice
from ptojax.isa.vf import enums
from ptojax.numerics.dtypes import UNSIGNED, DType
from ptojax.numerics.formats import VFRoundMode


class Variable(NamedTuple):
    """A register or, without types, a mask."""

    address: int
    declared: DType | None
    dtype: DType | None
    """As this call sees it, which a cast of a reference may change."""


@dataclass(frozen=True)
class Constant:
    """A float. It is compared by `key`, since zeros of both signs are equal and a NaN is not."""

    key: Hashable
    value: Any = field(compare=False)


RegisterCall: TypeAlias = tuple[str, SourceLine, tuple[Any, ...]]


class _Meaning(NamedTuple):
    operation: str
    results: int = 1
    """So many operands come first, and are written."""
    options: Mapping[str, Any] = {}


MEANINGS = {
    **{f"v{x}": _Meaning(x) for x in ("abs", "neg", "relu", "exp", "ln", "sqrt", "div", "add", "sub", "mul", "prelu")},
    **{f"v{x}": _Meaning(x) for x in ("max", "min", "maxs", "mins", "adds", "muls", "axpy")},
    **{kind + x.rstrip("_"): _Meaning(x) for kind in "vp" for x in ("and_", "or_", "xor", "not_")},
    **{f"vsh{x[0]}{kind}": _Meaning(f"shift_{x}") for x in ("left", "right") for kind in ("", "s")},
    **{f"vcmp{kind}_{x}": _Meaning(x) for x in ("eq", "ne", "lt", "le", "gt", "ge") for kind in ("", "s")},
    **{
        f"vc{kind}{stem}": _Meaning(f"reduce_{x}", options={"datablock": bool(kind)})
        for stem, x in (("add", "sum"), ("max", "max"), ("min", "min"))
        for kind in ("", "g")
    },
    **{
        f"{stem}_b{dtype.bits}": _Meaning(x, options={"dtype": dtype})
        for stem, x in (("pset", "create_mask"), ("plt", "update_mask"))
        for dtype in (UNSIGNED[1], UNSIGNED[2], UNSIGNED[4])
    },
    "vabsdif": _Meaning("abs_sub"),
    "vbr": _Meaning("full"),
    "vci": _Meaning("arange"),
    "vcpadd": _Meaning("pair_reduce_sum"),
    "vcvt": _Meaning("astype"),
    "vdintlv": _Meaning("de_interleave", 2),
    "vdup": _Meaning("full"),
    "vintlv": _Meaning("interleave", 2),
    "vlds": _Meaning("load_align"),
    "vlrelu": _Meaning("leaky_relu"),
    "vmov": _Meaning("move"),
    "vmula": _Meaning("mul_add_dst"),
    "vsel": _Meaning("select"),
    "vselr": _Meaning("gather"),
    "vsts": _Meaning("store_align", 0),
    "mem_bar": _Meaning("mem_bar", 0),
    "register_copy": _Meaning(""),
}
_TAKE_THEIR_RESULTS_TYPE = "vbr", "vci", "vcvt", "vdup", "vlds"
_READ_THEIR_RESULT = "vaxpy", "vmula"
_MERGING = Choice("ptojax_merge_t", "MODE_MERGING")
_ROUNDINGS = {"R": "RINT", "A": "ROUND", "F": "FLOOR", "C": "CEIL", "Z": "TRUNC", "O": "ODD", "H": "HYBRID"}
_OPTIONS: dict[str, tuple[str, Callable[[str], Enum]]] = {
    "ptojax_load_t": ("dist", lambda x: enums.LoadDist[x.replace("UNPK4_B8", "UNPK4")]),
    "ptojax_store_t": ("dist", lambda x: enums.StoreDist[x.replace("PK", "PACK").replace("ONEPT", "FIRST_ELEMENT")]),
    "ptojax_pattern_t": ("pattern", lambda x: enums.MaskPattern[x.removeprefix("PAT_")]),
    "ptojax_fence_t": ("mode", lambda x: enums.MemBarMode[x]),
    "ptojax_merge_t": ("mode", lambda x: enums.MergeMode[x.removeprefix("MODE_")]),
    "ptojax_round_t": ("round_mode", lambda x: VFRoundMode(f"CAST_{_ROUNDINGS[x[-1]]}")),
    "ptojax_saturate_t": ("saturate", lambda x: enums.SaturateMode["ON" if x == "RS_ENABLE" else "OFF"]),
    "ptojax_part_t": ("layout", lambda x: enums.CastLayout(int(x[-1] if x[-1].isdigit() else x == "PART_ODD"))),
    "ptojax_order_t": ("index_order", lambda x: enums.IndexOrder[x.replace("_", "REASE_")]),
    "ptojax_lane_t": ("pos", lambda x: enums.DuplicatePos[x.removeprefix("POS_")]),
}
"""By enumeration in registers.hpp, the parameter that it is for and the value of a member."""


def count_results(name: str, operands: Sequence[Any]) -> int:
    is_pair = name == "vlds" and len(operands) > 1 and isinstance(operands[1], Variable)
    return MEANINGS[name].results + is_pair


def read_first(calls: Sequence[RegisterCall]) -> Iterator[tuple[Variable, SourceLine]]:
    """The variables that are read before the scope has written them."""
    seen = set[tuple[int, DType | None]]()
    for name, line, operands in calls:
        results = 0 if reads_results(name, operands) else count_results(name, operands)
        for position, x in reversed(list(enumerate(operands))):
            if isinstance(x, Variable) and x[:2] not in seen:
                seen.add(x[:2])
                if position >= results:
                    yield x, line


def options_of(name: str, operands: Sequence[Any]) -> dict[str, Any]:
    """The keyword arguments of its operation."""
    options = dict(MEANINGS[name].options)
    for choice in (x for x in operands if isinstance(x, Choice)):
        if choice.enumeration not in _OPTIONS:
            raise PtoError(f"{choice} is not supported")
        key, value_of = _OPTIONS[choice.enumeration]
        options["merge_mode" if "datablock" in options and key == "mode" else key] = value_of(choice.member)
    if name in _TAKE_THEIR_RESULTS_TYPE:
        options["dtype"] = operands[0].dtype
    return options


def reads_results(name: str, operands: Sequence[Any]) -> bool:
    return name in _READ_THEIR_RESULT or _MERGING in operands
