"""The tile instructions, one module to a family."""

from collections.abc import Callable
from typing import NoReturn

from ptojax.errors import PtoError
from ptojax.isa.record import Instruction
from ptojax.isa.tile import (
    arithmetic,
    bitwise,
    compare,
    conv,
    convert,
    expand,
    fused,
    gather,
    generate,
    matmul,
    memory,
    moves,
    partial,
    quantise,
    reduce,
    shuffle,
    sort,
    sync,
    tables,
    unary,
    views,
)

FAMILIES: dict[str, tuple[Instruction, ...]] = {
    "Addresses": views.FAMILY,
    "Global memory": (*memory.FAMILY, *tables.FAMILY),
    "Arithmetic": (*arithmetic.FAMILY, *unary.FAMILY, *fused.FAMILY),
    "Bits": bitwise.FAMILY,
    "Compare and select": compare.FAMILY,
    "Reduce": reduce.FAMILY,
    "Expand": expand.FAMILY,
    "Partial": partial.FAMILY,
    "Convert and quantise": (*convert.FAMILY, *quantise.FAMILY),
    "Move and rearrange": (*moves.FAMILY, *shuffle.FAMILY, *gather.FAMILY),
    "Sort": sort.FAMILY,
    "Matrix": (*matmul.FAMILY, *conv.FAMILY),
    "Generate": generate.FAMILY,
    "Synchronise": sync.FAMILY,
}
INSTRUCTIONS = tuple(op for family in FAMILIES.values() for op in family)
FORMS = {first.name: tuple(op for op in INSTRUCTIONS if op.name == first.name) for first in INSTRUCTIONS}

MULTI_CARD = ("TBROADCAST", "TGET", "TGET_ASYNC", "TNOTIFY", "TPUT", "TPUT_ASYNC", "TREDUCE", "TTEST", "TWAIT")


def refusing(name: str) -> Callable[..., NoReturn] | None:
    """Stands in for an instruction that ptojax knows of but does not have."""
    if name not in MULTI_CARD:
        return None

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise PtoError(f"{name} is multi-card communication, which is not supported")

    return refuse
