"""Remembers what a call did, in a form that holds for other tiles of the same sorts, on any core and in any launch.

The call is first made in full, and watched. So a template knows no rule and no syntax, and no error comes from it.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from ptojax.builder.core import CoreBuilder, Prepared, keep, sets_mask
from ptojax.builder.repeats import key_of
from ptojax.builder.tiles import Declared, TileHandle
from ptojax.errors import SourceLine
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.record import Operands
from ptojax.isa.regions import Memory
from ptojax.trace.table import Row

_Slots: TypeAlias = list[tuple[int, int]]
"""Which operands are which tiles."""
_new = tuple.__new__


class _Tile(NamedTuple):
    """A tile that is no argument. Its name and owner are positions among a call's names, and its core is relative."""

    name: int
    space: str
    core: int
    owner: int
    size: int
    rest: tuple[Any, ...]


class _Use(NamedTuple):
    row: Row
    slots: _Slots
    stated_slots: _Slots
    has_scalars: bool
    sets_mask: bool
    is_in_phase: bool


@dataclass(slots=True)
class Template:
    """It refers to tiles by position: first those of the arguments, and then its own."""

    names: int
    """How many there are with those that it gives out."""
    tiles: list[_Tile] = field(default_factory=list)
    changes: list[tuple[int, int]] = field(default_factory=list)
    """The arguments that now stand for other tiles."""
    result: tuple[int, Declared] | None = None
    use: _Use | None = None
    settings: dict[str, Any] | None = None
    """The core's, if the instruction reads or writes them."""
    start: int = 0
    """Where the window starts at an offset of 0."""
    room: int = 0
    """The furthest that the window can start, and stay inside its array."""
    line: SourceLine | None = None
    """The only line for which it holds, on one core, if it has reported something or the builder minds lines."""


class Call:
    """One call on one core, with at most one window. It may make tiles, point them elsewhere, and issue once."""

    __slots__ = ("_before", "_builder", "_handles", "_key", "_line", "_names", "_refs", "_window", "prepared", "result")

    def __init__(self, builder: CoreBuilder, name: Hashable, args: Sequence[Any], line: SourceLine) -> None:
        """`name` stands for all else that the call depends on."""
        handles: list[TileHandle] = []
        refs: list[TileRef] = []
        names: list[str | None] = [None]
        key, number, window = [name], builder.number, None
        for x in args:
            if (kind := type(x)) is int:
                key.append(x)
            elif kind is TileHandle:
                tile, (space, core, owner, size) = (ref := x.ref)[:2]
                names += tile, owner
                # The first letter tells the tiles that a queue makes, for which some rules differ.
                key += ref[2:], tile[:1], space, core - number, size, names.index(tile), names.index(owner)
                if ref.compact:
                    key.append(x.declared)
                handles.append(x)
                refs.append(ref)
            elif (part := key_of(x)) is None or (kind is Window and window):
                key.clear()
                break
            else:
                key.append(part)
                window = x if kind is Window else window
        self._builder, self._line, self._key, self._window = builder, line, tuple(key), window
        self._handles, self._refs, self._names = handles, refs, names

    def find(self) -> Template | None:
        """If there is none, make the call in full, and then `learn` it."""
        builder, window = self._builder, self._window
        found: Template | None = builder.templates.get(self._key) or builder.known_calls.get((self._key, self._line))
        if found and found.settings in (None, builder.settings) and (not window or 0 <= window.start <= found.room):
            return found
        self._before = builder.common.tiles_made, builder.recorder.reports, len(builder.recorder.table), builder.era
        return None

    def replay(self, template: Template, waits: tuple[int, ...]) -> tuple[int, ...]:
        """Gives its events. It leaves the tile that it made, if any, in `result`, and what it issued in `prepared`."""
        builder, refs, names = self._builder, self._refs, self._names
        self.result: TileHandle | None = None
        while len(names) < template.names:
            names.append(builder.common.tile_name())
        for name, space, core, owner, size, rest in template.tiles:
            memory = _memory(space, builder.number + core, names[owner], size)
            refs.append(_new(TileRef, (names[name], memory) + rest))  # noqa: RUF005
        for position, tile in template.changes:
            self._handles[position].ref = refs[tile]
        if template.result:
            self.result = TileHandle.seeing(builder, refs[template.result[0]], template.result[1])
        if template.use is None:
            return waits
        row, slots, stated_slots, has_scalars, is_masking, is_in_phase = template.use
        operands, stated = _filled(row.operands, slots, refs), row.stated and _filled(row.stated, stated_slots, refs)
        number = builder.recorder.row_like(row, operands, stated, has_scalars)
        self.prepared = prepared = Prepared(row.op, operands, stated, None, builder.era, number, 0, is_masking)
        shift = self._window.start - template.start if self._window else 0
        return builder.emit(prepared, waits, is_in_phase, shift, self._line)

    def learn(self, result: Any = None) -> None:
        """`result` is the tile that it made and gave back, if any."""
        builder, window, (tiles_made, reports, events, era) = self._builder, self._window, self._before
        issued, new_names = len(builder.recorder.table) - events, builder.common.tile_names(tiles_made)
        changed = [position for position, handle in enumerate(self._handles) if handle.ref is not self._refs[position]]
        is_ambiguous = any(self._handles.count(self._handles[position]) > 1 for position in changed)
        is_new = result is None or (type(result) is TileHandle and result.ref.name in new_names)
        if not (self._key and is_new) or is_ambiguous or issued > 1 or builder.era is not era:
            return
        table = builder.recorder.table
        row = table.rows[table.row[events]] if issued else None
        if window and not _can_move(window, row):
            return
        self._names += new_names
        template = Template(len(self._names))
        template.changes = [(x, self._position(self._handles[x].ref, template)) for x in changed]
        template.result = result and (self._position(result.ref, template), result.declared)
        if window:
            template.start, template.room = window.start, window.memory.size - window.end + window.start
        if row:
            self._learn_use(template, row, events)
        if builder.recorder.reports == reports and not builder.minds_lines:
            keep(builder.templates, self._key, template)
        else:
            template.line = self._line
            keep(builder.known_calls, (self._key, self._line), template)

    def _learn_use(self, template: Template, row: Row, event: int) -> None:
        builder = self._builder
        slots, stated_slots = (
            [(slot, self._position(x, template)) for slot, x in enumerate(operands) if type(x) is TileRef]
            for operands in (row.operands, row.stated or ())
        )
        has_scalars = any(type(x) in (Scalar, tuple) for x in row.operands)
        template.use = _Use(row, slots, stated_slots, has_scalars, sets_mask(row.op), builder.was_in_phase(event))
        template.settings = dict(builder.settings) if row.op.state or row.op.sets else None
        template.start -= builder.recorder.table.offset[event]

    def _position(self, ref: TileRef, template: Template) -> int:
        if ref not in self._refs:
            name, (space, core, owner, size) = ref[:2]
            assert core is not None
            where = self._names.index(name), space, core - self._builder.number, self._names.index(owner), size
            template.tiles.append(_Tile(*where, ref[2:]))
            self._refs.append(ref)
        return self._refs.index(ref)


def _can_move(window: Window, row: Row | None) -> bool:
    """Whether it lies inside its array, and the row uses it or a part of it."""
    used = [x for x in row.stated or row.operands if type(x) is Window] if row else [window]
    is_part = len(used) == 1 and not used[0].outside and used[0].end - used[0].start <= window.end - window.start
    return is_part and 0 <= window.start <= window.end <= window.memory.size


@lru_cache(maxsize=1024)
def _memory(*fields: Any) -> Memory:
    """Placed tiles share theirs, which keeps the trace small."""
    return _new(Memory, fields)


def _filled(operands: Operands, slots: _Slots, refs: list[TileRef]) -> Operands:
    filled = [*operands]
    for slot, tile in slots:
        filled[slot] = refs[tile]
    return _new(type(operands), filled)
