"""What the instructions share whose every result depends on the same position of their sources."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import cache, wraps
from typing import Any

from ptojax.isa.record import Basis, Instruction, Note, Operand
from ptojax.isa.roles import DST, SCALAR, SRC, SRC0, SRC1, attribute
from ptojax.numerics.bits import broadcast


class Precision(StrEnum):
    DEFAULT = "DEFAULT"
    HIGH_PRECISION = "HIGH_PRECISION"


PRECISION = attribute("precision", Precision, Precision.DEFAULT)
ROUNDED_ONCE = Note(
    Basis.CHOICE, "Correctly rounded at either precision. A chip approximates, so its last bits may differ."
)
NAN_WINS = Note(Basis.CHOICE, "NaN if an operand is NaN, and +0 is above -0.")


@cache
def spreading(element: Callable[..., Any]) -> Callable[..., Any]:
    """`element`, with its scalars spread over the lanes."""

    @wraps(element)
    def meaning(*operands: Any, **keywords: Any) -> Any:
        shape = max((x.shape for x in operands), key=len)
        return element(*(broadcast(x, shape) for x in operands), **keywords)

    return meaning


def lanewise(name: str, summary: str, element: Any, *sources: Operand, cost: str, **more: Any) -> Instruction:
    """`element` is one function or one for each target. `cost` lists the operations of the recipe."""
    meaning = spreading(element) if callable(element) else {target: spreading(x) for target, x in element.items()}
    more |= {"meaning": meaning, "recipe": ("lanes", *cost.split())}
    operands = more.pop("dst", DST), *sources
    return Instruction(name=name, summary=summary, operands=operands, is_lanewise=True, **more)


def with_scalar_form(name: str, formula: str, element: Any, *after: Operand, **more: Any) -> Iterator[Instruction]:
    """The instruction on two tiles, and the one on a tile and a scalar, for which `for_scalar` says what differs."""
    for_scalar = more.pop("for_scalar", {})
    for suffix, a, b, own in (("", SRC0, SRC1, {}), ("S", SRC, SCALAR, for_scalar)):
        yield lanewise(name + suffix, f"dst = {formula.format(a.name, b.name)}.", element, a, b, *after, **more | own)
