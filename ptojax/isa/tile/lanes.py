"""What the instructions share whose every result depends on the same position of their sources."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import cache, wraps
from typing import Any

from ptojax.isa.record import Basis, Instruction, Note, Operand, Operands, Rule, rule
from ptojax.isa.roles import DST, SCALAR, SRC, SRC0, SRC1, attribute
from ptojax.numerics.bits import broadcast
from ptojax.targets import Target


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


def _is_one_run(o: Operands) -> bool:
    """Whether dst and src store their valid elements alike and without gaps, so that the layout makes no difference."""
    is_wide = o.dst.dtype.size == 8  # a5 walks these row by row
    if is_wide or (o.dst.layout, o.dst.block) != (o.src.layout, o.src.block):
        return False
    columns = o.dst.valid[1]
    is_column = columns == 1 and o.dst.layout == "col_major"
    return all(x.shape[1] == columns and (is_column or x.valid == x.shape) for x in (o.dst, o.src))


def _any_layout(targets: tuple[Target, ...]) -> tuple[Rule, Rule]:
    def other_layout(o: Operands) -> str | None:
        name = next((name for name in ("dst", "src") if getattr(o, name).layout != "row_major"), None)
        return name and f"the layout of {name} must be row_major, not {getattr(o, name).layout}"

    @rule("layout")
    def walks_right(o: Operands, target: Target) -> str | None:
        """dst and src are row-major, except where the rule row-major only warns."""
        if not (fault := other_layout(o)) or target not in targets:
            return fault
        exception = "dst and src are alike, of at most 32 bits, and one column or wholly valid"
        return None if _is_one_run(o) else f"{fault}, unless {exception}"

    @rule("row-major", *targets, severity="warning", basis=Basis.DOCS)
    def as_the_manual_asks(o: Operands, target: Target) -> str | None:
        """dst and src are row-major. The vendor's code also takes two tiles of another layout that are one column or
        wholly valid, provided that their valid columns are fixed at compile time."""
        if not other_layout(o) or not _is_one_run(o):
            return None
        return f"the manual forbids {o.dst.layout} tiles; a chip is right only if their valid columns are constants"

    return walks_right, as_the_manual_asks


def lanewise(name: str, summary: str, element: Any, *sources: Operand, cost: str, **more: Any) -> Instruction:
    """`element` is one function or one for each target. `cost` lists the operations of the recipe.

    `flat_on` names the targets whose code asks for no layout, and walks the elements as they are stored.
    """
    meaning = spreading(element) if callable(element) else {target: spreading(x) for target, x in element.items()}
    more |= {"meaning": meaning, "recipe": ("lanes", *cost.split())}
    operands = more.pop("dst", DST), *sources
    if flat_on := more.pop("flat_on", ()):
        operands = tuple(x._replace(layouts=()) if x.is_place else x for x in operands)
        more["rules"] = *_any_layout(flat_on), *more.get("rules", ())
    return Instruction(name=name, summary=summary, operands=operands, is_lanewise=True, **more)


def with_scalar_form(name: str, formula: str, element: Any, *after: Operand, **more: Any) -> Iterator[Instruction]:
    """The instruction on two tiles, and the one on a tile and a scalar, for which `for_scalar` says what differs."""
    for_scalar = more.pop("for_scalar", {})
    for suffix, a, b, own in (("", SRC0, SRC1, {}), ("S", SRC, SCALAR, for_scalar)):
        yield lanewise(name + suffix, f"dst = {formula.format(a.name, b.name)}.", element, a, b, *after, **more | own)
