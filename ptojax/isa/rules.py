"""Private. Rules that many instructions share. Each function takes the operand names that the rule binds."""

from itertools import combinations

from ptojax.errors import dims, listing
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Operands, Rule
from ptojax.targets import TARGETS, Target


def located(*names: str, spaces: tuple[str, ...], targets: tuple[Target, ...] = TARGETS, source: str) -> Rule:
    def broken(o: Operands, target: Target) -> str | None:
        for name in names:
            if (space := getattr(o, name).memory.space) not in spaces:
                return f"{name} must be in {listing(spaces)} memory, not {space}"
        return None

    return Rule("location", "constraint", targets, broken, source)


def row_major(*names: str, targets: tuple[Target, ...] = TARGETS, source: str) -> Rule:
    def broken(o: Operands, target: Target) -> str | None:
        for name in names:
            if (layout := getattr(o, name).layout) != "row_major":
                return f"{name} must be row-major (row_major), not {layout}"
        return None

    return Rule("layout", "constraint", targets, broken, source)


def vector_tiles(*names: str, targets: tuple[Target, ...] = TARGETS, source: str) -> tuple[Rule, Rule]:
    """Row-major tiles in vector memory."""
    location = located(*names, spaces=("vec",), targets=targets, source=source)
    return location, row_major(*names, targets=targets, source=source)


def valid_as_dst(*names: str, source: str) -> Rule:
    def broken(o: Operands, target: Target) -> str | None:
        for name in names:
            if (valid := getattr(o, name).valid) != o.dst.valid:
                return f"the valid shape of {name} is {dims(valid)}; it must equal that of dst, {dims(o.dst.valid)}"
        return None

    return Rule("valid-shape", "constraint", TARGETS, broken, source)


def overlap(o: Operands, first: str, second: str) -> str | None:
    """How two operands share bytes, padding included, if they do."""
    a: TileRef = getattr(o, first)
    b: TileRef = getattr(o, second)
    if a.memory != b.memory or not a.footprint.overlaps(b.footprint):
        return None
    if a.memory.is_private:
        return f"{first} and {second} must not overlap, but they are one tile or views of it"
    spans = [f"[{tile.start:#x}, {tile.footprint.end:#x})" for tile in (a, b)]
    return f"{first} at {spans[0]} and {second} at {spans[1]} must not overlap"


def disjoint(
    names: tuple[str, ...], may_share_unplaced: tuple[tuple[str, str], ...], targets: tuple[Target, ...], source: str
) -> Rule:
    def broken(o: Operands, target: Target) -> str | None:
        for first, second in combinations(names, 2):
            fault = overlap(o, first, second)
            if fault and not (getattr(o, first).memory.is_private and (first, second) in may_share_unplaced):
                return fault
        return None

    return Rule("no-overlap", "overlap", targets, broken, source)
