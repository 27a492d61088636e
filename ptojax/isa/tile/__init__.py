"""The tile instructions, one module to a family."""

from importlib import import_module

from ptojax.errors import PtoError
from ptojax.isa.record import Instruction


def _records_in(*modules: str) -> tuple[Instruction, ...]:
    return tuple(op for module in modules for op in import_module(f"{__name__}.{module}").FAMILY)


FAMILIES = {
    "Addresses": _records_in("views"),
    "Global memory": _records_in("memory", "tables"),
    "Arithmetic": _records_in("arithmetic", "unary", "fused"),
    "Bits": _records_in("bitwise"),
    "Compare and select": _records_in("compare"),
    "Reduce": _records_in("reduce"),
    "Expand": _records_in("expand"),
    "Partial": _records_in("partial"),
    "Convert and quantise": _records_in("convert", "quantise"),
    "Move and rearrange": _records_in("moves", "shuffle", "formats", "gather"),
    "Sort": _records_in("sort"),
    "Matrix": _records_in("matmul", "conv"),
    "Generate": _records_in("generate"),
    "Synchronise": _records_in("sync"),
}
INSTRUCTIONS = tuple(op for family in FAMILIES.values() for op in family)
FORMS = {first.name: tuple(op for op in INSTRUCTIONS if op.name == first.name) for first in INSTRUCTIONS}

MULTI_CARD = ("TBROADCAST", "TGET", "TGET_ASYNC", "TNOTIFY", "TPUT", "TPUT_ASYNC", "TREDUCE", "TTEST", "TWAIT")


def refuse_if_multi_card(name: str, /, *args: object, **kwargs: object) -> None:
    """With its name bound, this stands in for an instruction that ptojax knows of but does not have."""
    if name in MULTI_CARD:
        raise PtoError(f"{name} is multi-card communication, which is not supported")
