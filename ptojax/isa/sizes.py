"""Named sizes, in which a record says how the shapes of its operands relate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from ptojax.isa.regions import ceil_div

Formula: TypeAlias = Callable[[Mapping[str, Any]], int]
"""Reads named sizes, attributes, and `itemsize`, the bytes of the first source's elements."""


@dataclass(frozen=True)
class Size:
    """A name, which the first operand that bears it gives its value, or a formula of such names."""

    text: str
    formula: Formula | None = None
    is_loose: bool = False
    """Written `~size`. So many elements are touched whatever the tile's valid size, and need only fit its shape."""
    otherwise: Formula | None = None
    """For a name that only a destination bears: its value in a pure function, which has no destination."""

    def of(self, known: Mapping[str, Any]) -> int:
        return int(known[self.text] if self.formula is None else self.formula(known))

    @property
    def names(self) -> bool:
        """Whether an operand's valid size gives this its value."""
        return self.formula is None and not self.is_loose and self is not WHOLE

    def over(self, divisor: int) -> "Size":
        """Rounded up."""
        return Size(f"{self.text}/{divisor}", lambda known: ceil_div(self.of(known), divisor))

    def __add__(self, other: "Size") -> "Size":
        return Size(f"{self.text}+{other.text}", lambda known: self.of(known) + other.of(known))

    def __invert__(self) -> "Size":
        return replace(self, is_loose=True)

    def __str__(self) -> str:
        return self.text


def exactly(count: int) -> Size:
    return Size(str(count), lambda _: count)


Extent: TypeAlias = tuple[Size, Size]
ROWS, COLS, ONE = Size("rows"), Size("cols"), exactly(1)
WHOLE = Size("all")
"""All of the tile's shape, valid or not."""
SAME: Extent = (ROWS, COLS)
WHOLE_TILE: Extent = (WHOLE, WHOLE)
