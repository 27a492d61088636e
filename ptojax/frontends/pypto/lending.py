"""Cores of one kind make the same calls on tiles of their own. What one has prepared, the next need only rename."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ptojax.builder.core import Prepared
from ptojax.frontends.pypto.core import Core, Guarded, Issues
from ptojax.frontends.pypto.memory import PlacedTile
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Operands
from ptojax.isa.regions import Memory
from ptojax.isa.tile.queues import SIGNAL
from ptojax.trace.likeness import Likeness


class Loan(NamedTuple):
    issues: Issues
    core: int
    names: tuple[str, ...]
    """Those of the tiles in the call."""

    def taken_by(self, core: Core, tiles: Sequence[PlacedTile]) -> Issues:
        names = dict(zip(self.names, [tile.ref.name for tile in tiles], strict=True))
        issues = []
        for (prepared, locks), is_in_phase in self.issues:
            renamed = prepared and _renamed(prepared, names, core, core.number - self.core)
            issues.append((Guarded(renamed, locks), is_in_phase))
        return issues


def loan_of(issues: Issues, core: Core, tiles: Sequence[PlacedTile]) -> Loan | None:
    """None if they name more of their core than these tiles, as a signal or the AR register does."""
    names = tuple([tile.ref.name for tile in tiles])
    for (prepared, _), _ in issues:
        if prepared and (prepared.op is SIGNAL or any(x.name not in names for x in _tiles_in(prepared.operands))):
            return None
    return Loan(issues, core.number, names)


def anonymous(core: Core, tiles: Sequence[PlacedTile]) -> Hashable:
    """All that a call can learn of the core and the tiles, but for their numbers."""
    key: list[Any] = [core.kind]
    names = [tile.ref.name for tile in tiles]
    for tile in tiles:
        name, (space, number, *place), *rest = tile.ref
        key += (
            names.index(name),
            space,
            (number or 0) - core.number,
            *place,
            *rest,
            tile.shape,
            tile.dtype,
            tile.mutexes,
        )
    return tuple(key)


def _tiles_in(operands: Operands) -> list[TileRef]:
    return [x for given in operands for x in (given if type(given) is tuple else [given]) if type(x) is TileRef]


def _renamed(prepared: Prepared, names: Mapping[str, str], core: Core, distance: int) -> Prepared:
    def of(given: Any) -> Any:
        if type(given) is TileRef:
            space, number, owner, size = given.memory
            return TileRef(names[given.name], Memory(space, (number or 0) + distance, owner, size), *given[2:])
        return tuple(map(of, given)) if type(given) is tuple else given

    op, stated, likeness = prepared.op, prepared.stated, prepared.likeness
    operands = prepared.operands._make(map(of, prepared.operands))
    likeness = likeness and Likeness(op, operands, likeness.passed(core.target))
    return Prepared(op, operands, stated and stated._make(map(of, stated)), likeness)
