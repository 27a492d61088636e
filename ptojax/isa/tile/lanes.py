"""What the instructions share whose every result depends on the same position of their sources."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import cache, wraps
from operator import attrgetter
from typing import Any

from ptojax.errors import listing
from ptojax.isa.operands import TileRef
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


def _is_one_run(dst: TileRef, *sources: TileRef) -> bool:
    """Whether the tiles store their valid elements alike and without gaps, so that the layout makes no difference."""
    columns = dst.valid[1]
    is_column = columns == 1 and dst.layout == "col_major"
    return all(
        (x.layout, x.block, x.valid, x.shape[1]) == (dst.layout, dst.block, dst.valid, columns)
        and 8 <= x.dtype.bits <= 32  # a5 walks the others row by row
        and (is_column or x.valid == x.shape)
        for x in (dst, *sources)
    )


def in_any_layout(
    operands: tuple[Operand, ...], targets: tuple[Target, ...], source: str
) -> tuple[tuple[Operand, ...], tuple[Rule, Rule]]:
    """The operands and rules for `targets` whose code asks for no layout, and walks the elements as they are stored."""
    names = [x.name for x in operands if x.is_place and x.role != "tmp"]
    tiles = attrgetter(*names)

    def other_layout(o: Operands) -> str | None:
        name = next((name for name in names if getattr(o, name).layout != "row_major"), None)
        return name and f"the layout of {name} must be row_major, not {getattr(o, name).layout}"

    @rule("layout", source=source)
    def walks_right(o: Operands, target: Target) -> str | None:
        """The tiles are row-major, except where the rule row-major only warns."""
        if not (fault := other_layout(o)) or target not in targets:
            return fault
        exception = f"{listing(names, 'and')} are alike, of at most 32 bits, and one column or wholly valid"
        return None if _is_one_run(*tiles(o)) else f"{fault}, unless {exception}"

    @rule("row-major", *targets, severity="warning", basis=Basis.DOCS)
    def as_the_manual_asks(o: Operands, target: Target) -> str | None:
        """The tiles are row-major. The vendor's code also takes tiles of another layout that are one column or wholly
        valid, provided that their valid columns are fixed at compile time."""
        if not other_layout(o) or not _is_one_run(*tiles(o)):
            return None
        return f"the manual forbids {o.dst.layout} tiles; a chip is right only if their valid columns are constants"

    return tuple(x._replace(layouts=()) if x.is_place else x for x in operands), (walks_right, as_the_manual_asks)


def lanewise(name: str, summary: str, element: Any, *sources: Operand, cost: str, **more: Any) -> Instruction:
    """`element` is one function or one for each target. `cost` lists the operations of the recipe.

    `flat_on` names the targets that take it in any layout.
    """
    meaning = spreading(element) if callable(element) else {target: spreading(x) for target, x in element.items()}
    more |= {"meaning": meaning, "recipe": ("lanes", *cost.split())}
    operands = more.pop("dst", DST), *sources
    if flat_on := more.pop("flat_on", ()):
        operands, on_layouts = in_any_layout(operands, flat_on, "a2a3/TBinSOp.hpp a5/TBinSOp.hpp")
        more["rules"] = *on_layouts, *more.get("rules", ())
    return Instruction(name=name, summary=summary, operands=operands, is_lanewise=True, **more)


def with_scalar_form(name: str, formula: str, element: Any, *after: Operand, **more: Any) -> Iterator[Instruction]:
    """The instruction on two tiles, and the one on a tile and a scalar, for which `for_scalar` says what differs."""
    for_scalar = more.pop("for_scalar", {})
    for suffix, a, b, own in (("", SRC0, SRC1, {}), ("S", SRC, SCALAR, for_scalar)):
        yield lanewise(name + suffix, f"dst = {formula.format(a.name, b.name)}.", element, a, b, *after, **more | own)
