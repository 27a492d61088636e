"""The members of the headers' enumerations, and the attributes that they stand for."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from ptojax.cc.headers import INCLUDE
from ptojax.errors import PtoError

_DECLARATION = re.compile(r"^PTOJAX_(?:CHOICES\((\w+)|ENUM\([\w ]+, (\w+), \w+),([^)]*)\)", re.MULTILINE)


class Choice(NamedTuple):
    enumeration: str
    member: str

    def __str__(self) -> str:
        return f"{self.enumeration}::{self.member}"


class _Attribute(NamedTuple):
    name: str
    values: Mapping[str, Any] = {}
    """Where the builder does not have the member's name, in one case or the other."""


def _lowered(*members: str) -> dict[str, str]:
    return {member: member.lower() for member in members}


_PHASE = _Attribute("phase", {"Unknown": None, "Unspecified": None, **_lowered("Partial", "Final")})
_OUT_OF_BOUNDS = _Attribute("oob", _lowered("Undefined", "Skip", "Clamp", "Wrap", "Zero"))
_ATTRIBUTES = {
    "CmpMode": _Attribute("cmp_mode"),
    "RoundMode": _Attribute("round_mode"),
    "SaturationMode": _Attribute("sat_mode"),
    "Precision": _Attribute("precision"),
    "PrintFormat": _Attribute("print_format"),
    "MaskPattern": _Attribute("mask_pattern"),
    "GatherAxis": _Attribute("axis", {"GATHER_ROW": "row", "GATHER_COL": "col"}),
    "ScatterAxis": _Attribute("axis", {"SCATTER_ROW": "row", "SCATTER_COL": "col"}),
    "HistByte": _Attribute("hist_byte", {f"BYTE_{number}": number for number in range(4)}),
    "QuantType": _Attribute("quant_type"),
    "QuantScaleAlg": _Attribute("scale_alg"),
    "VecStoreMode": _Attribute("store_mode"),
    "AtomicType": _Attribute("atomic", {"AtomicNone": None, "AtomicAdd": "add"}),
    "Coalesce": _Attribute("coalesce", _lowered("Row", "Elem")),
    "GatherOOB": _OUT_OF_BOUNDS,
    "ScatterOOB": _OUT_OF_BOUNDS,
    "ScatterAtomicOp": _Attribute("atomic", _lowered("None", "Add", "Max", "Min")),
    "ScatterConflict": _Attribute("", {"Last": None, "Default": None}),
    "GatherExec": _Attribute("", {"Scalar": None, "Simt": None}),
    "SetFmatrixMode": _Attribute("fmatrix_mode"),
    "STPhase": _PHASE,
    "AccPhase": _PHASE,
    "ReluPreMode": _Attribute("relu", {"NoRelu": None, "NormalRelu": True}),
    "AccToVecMode": _Attribute(
        "mode",
        {"SingleModeVec0": "VEC0", "SingleModeVec1": "VEC1", "DualModeSplitM": "SPLIT_M", "DualModeSplitN": "SPLIT_N"},
    ),
    "TInsertMode": _Attribute("mode"),
}


@lru_cache(maxsize=1024)
def choice_of(enumeration: str, number: int) -> Choice:
    if (member := _members()[enumeration].get(number)) is None:
        raise PtoError(f"{number} is no member of {enumeration}")
    return Choice(enumeration, member)


def as_attribute(choice: Choice, instruction: str) -> dict[str, Any]:
    """As a keyword argument for the builder, or as none where the choice is to have no such thing."""
    if (attribute := _ATTRIBUTES.get(choice.enumeration)) is None:
        raise PtoError(f"{instruction} with {choice} is not supported")
    value = attribute.values.get(choice.member, choice.member)
    return {} if value is None else {attribute.name: value}


@cache
def _members() -> dict[str, dict[int, str]]:
    found: dict[str, dict[int, str]] = {}
    for header in INCLUDE.rglob("*.hpp"):
        for short, long, members in _DECLARATION.findall(header.read_text()):
            number = -1
            for member in members.split(","):
                name, _, stated = member.partition("=")
                number = int(stated, 0) if stated else number + 1
                found.setdefault(short or long, {})[number] = name.strip()
    return found
