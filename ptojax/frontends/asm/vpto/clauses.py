"""Reading the clauses, words and attributes of a raw operation, none of which may go unnoticed."""

from collections.abc import Collection, Sequence

from ptojax.errors import PtoError, listing
from ptojax.frontends.asm.frame import Frame
from ptojax.frontends.asm.tree import Item, Op, Word, shown

WORD_BITS = 64


def operands(
    op: Op, *counts: int, clauses: Collection[str] = (), words: Collection[str] = (), attributes: Collection[str] = ()
) -> list[Item]:
    """Those outside any clause, of which it has one of `counts`. Annotations, whose names have a dot, may be added."""
    for given, known, noun in (
        (op.groups, clauses, "clause"),
        ([item for item in op.operands if isinstance(item, Word)], words, "clause"),
        ([name for name in op.attributes if "." not in name], attributes, "attribute"),
    ):
        if unknown := next((name for name in given if name not in known), None):
            raise PtoError(f"{op.name} has no {noun} {unknown} in this form")
    items: list[Item] = [item for item in op.operands if not isinstance(item, Word)]
    if len(items) not in counts:
        raise PtoError(f"{op.name} takes {listing(counts)} operands, not {len(items)}")
    return items


def one_of(op: Op, *names: str) -> str | None:
    """Of clauses that exclude each other, with or without brackets, the one that is given."""
    given = [str(name) for name in (*op.operands, *op.groups) if isinstance(name, str) and name in names]
    if len(given) > 1:
        raise PtoError(f"{op.name} takes only one of {listing(given, 'and')}")
    return given[0] if given else None


def choice(op: Op, clause: str, choices: Sequence[str]) -> int:
    """The position among `choices` of the one word in a clause."""
    (item,) = op.group(clause, 1)
    if not isinstance(item, Word) or item not in choices:
        raise PtoError(f"{clause} of {op.name} must be {listing(choices)}, not {shown(item)}")
    return choices.index(item)


def numbers(frame: Frame, items: Sequence[Item], **widths: int) -> list[int]:
    """Unsigned integers, each with a name and so many bits. The assembler would let more spill into the next field."""
    found = list(frame.integers(items))
    for (name, bits), number in zip(widths.items(), found, strict=True):
        if not 0 <= number < 1 << bits:
            raise PtoError(f"{name} must be 0 to {(1 << bits) - 1}, not {number}")
    return found


def word(frame: Frame, item: Item) -> int:
    return frame.integer(item) % (1 << WORD_BITS)


def unpacked(name: str, packed: int, **fields: tuple[int, int]) -> list[int]:
    """Each field has a first bit and a width."""
    found = [packed >> first & (1 << bits) - 1 for first, bits in fields.values()]
    if rest := packed - sum(x << first for x, (first, _) in zip(found, fields.values(), strict=True)):
        raise PtoError(f"bit {rest.bit_length() - 1} of {name} is not supported")
    return found


def flag(op: Op, name: str) -> bool:
    if not isinstance(value := op.attributes.get(name, False), bool):
        raise PtoError(f"the attribute {name} must be true or false, not {value!r}")
    return value


def is_in_phase(code: int) -> bool:
    """From the two bits of a unit flag."""
    if code == 1:
        raise PtoError("a unit flag must be 0, 2 or 3, not 1")
    return bool(code)
