"""Rules that several instructions share. Each function takes the operand names that the rule binds."""

from collections.abc import Callable, Iterable
from itertools import combinations, product
from typing import Any, NamedTuple

from ptojax.errors import dims, listing
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Basis, Operands, Rule, chip_rule, rule
from ptojax.targets import CHIPS, TARGETS, Target


def not_empty(name: str, targets: tuple[Target, ...] = CHIPS) -> Rule:
    def broken(o: Operands, target: Target) -> str | None:
        valid = getattr(o, name).valid
        return None if all(valid) else f"the valid shape of {name} is {dims(valid)}; it must not be empty"

    return Rule("not-empty", "constraint", f"The valid region of {name} is not empty.", broken, targets)


def one_row(*names: str) -> Rule:
    def broken(o: Operands, target: Target) -> str | None:
        for name in names:
            if (tile := getattr(o, name)) is not None and tile.shape[0] != 1:
                return f"{name} must have one row, not {tile.shape[0]}"
        return None

    return Rule("one-row", "constraint", f"The shape of {listing(names, 'and')} has one row.", broken, on_arrays=True)


def one_of(name: str, *choices: object, targets: tuple[Target, ...] = TARGETS) -> Rule:
    def broken(o: Operands, target: Target) -> str | None:
        given = getattr(o, name)
        return None if given in choices else f"{name} must be {listing(choices)}, not {given}"

    text = f"{name} is {listing(choices)}."
    return Rule(name.replace("_", "-"), "constraint", text, broken, targets, on_arrays=True)


def overlap(o: Operands, first: str, second: str) -> str | None:
    """How two operands share bytes, padding included, if they do."""
    a, b = getattr(o, first), getattr(o, second)
    if not (isinstance(a, TileRef) and isinstance(b, TileRef) and a.memory == b.memory):
        return None
    if not a.footprint.overlaps(b.footprint):
        return None
    if a.memory.is_private:
        return f"{first} and {second} must not overlap, but they are one tile or views of it"
    spans = [f"[{tile.start:#x}, {tile.footprint.end:#x})" for tile in (a, b)]
    return f"{first} at {spans[0]} and {second} at {spans[1]} must not overlap"


def apart(names: str, others: str, *targets: Target, why: str = "") -> Rule:
    """None of `names` overlaps another of them, or any of `others`."""
    pairs = [*combinations(names.split(), 2), *product(names.split(), others.split())]
    because = f": {why}" if why else ""

    def broken(o: Operands, target: Target) -> str | None:
        return next((fault + because for pair in pairs if (fault := overlap(o, *pair))), None)

    among = "each other or " if len(names.split()) > 1 else ""
    text = f"{listing(names.split(), 'and')} must not overlap {among}{listing(others.split())}{because}."
    return Rule("no-overlap", "overlap", text, broken, targets or TARGETS)


class Field(NamedTuple):
    """A number that the vendor's code puts into a machine instruction, without splitting the work if it is large."""

    what: str
    value: int
    bits: int
    cure: str


def field_widths(source: str, *targets: Target, **more: Any) -> Callable[[Callable[..., Iterable[Field]]], Rule]:
    """Makes a rule that only `check` applies, from a function that gives the fields of a use, and its docstring."""

    def make(fields: Callable[..., Iterable[Field]]) -> Rule:
        def broken(o: Operands, target: Target) -> str | None:
            for what, value, bits, cure in fields(o, target):
                if not 0 <= value < 1 << bits:
                    cut = f"its field has {bits} bits, so the chip takes {value % (1 << bits)} and uses the wrong bytes"
                    return f"{what} is {value}, but {cut}; {cure}"
            return None

        broken.__doc__ = fields.__doc__
        return chip_rule("field-width", source, *targets, **more)(broken)

    return make


@rule("mask-type", basis=Basis.CHOICE)
def integer_mask(o: Operands, target: Target) -> str | None:
    """A mask has an integer type."""
    name = "mask" if "mask" in o._fields else "dst"
    dtype = getattr(o, name).dtype
    return f"{name} holds packed bits, so it must have an integer type, not {dtype}" if dtype.is_float else None
