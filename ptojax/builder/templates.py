"""Remembers what a call did, in a form that holds for other tiles of the same sorts, on any core and in any launch.

The call is first made in full, and watched. So a template knows no rule and no syntax, and no error comes from it.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from ptojax.builder.core import CoreBuilder, Prepared, keep
from ptojax.builder.repeats import key_of, room_of
from ptojax.builder.tiles import Declared, TileHandle
from ptojax.errors import SourceLine
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import Memory
from ptojax.trace.likeness import Likeness, moved

_new = tuple.__new__


class _Tile(NamedTuple):
    """A tile that is no argument. Its name and owner are positions in `Call.names`, and its core is relative."""

    name: int
    space: str
    core: int
    owner: int
    size: int
    rest: tuple[Any, ...]


@dataclass(slots=True)
class _Template:
    """It refers to tiles by position: first those of the arguments, and then its own."""

    new_names: int
    tiles: list[_Tile]
    changes: list[tuple[int, int]]
    """The arguments that now stand for other tiles."""
    results: list[tuple[int, Declared]]
    op: Instruction | None = None
    operands: Operands = None
    stated: Operands | None = None
    slots: Sequence[tuple[int, int]] = ()
    stated_slots: Sequence[tuple[int, int]] = ()
    """Which operands are which tiles."""
    passed: set[Hashable] | None = None
    is_in_phase: bool = False
    start: int = 0
    """Where the window would start for these operands."""
    room: int = 0
    line: SourceLine | None = None
    """The only line for which it holds, on this core, if it has reported something."""


class Call:
    """One call on one core, with at most one window. It may make tiles, point them elsewhere, and issue once."""

    __slots__ = ("before", "builder", "handles", "key", "line", "names", "refs", "results", "window")

    def __init__(self, builder: CoreBuilder, name: Hashable, args: Sequence[Any], line: SourceLine) -> None:
        """`name` stands for all else that the call depends on."""
        self.builder, self.line, self.window = builder, line, None
        self.handles: list[TileHandle] = []
        self.refs: list[TileRef] = []
        self.names: list[str | None] = [None]
        key, names, number = [name], self.names, builder.number
        for x in args:
            if (kind := type(x)) is TileHandle:
                tile, (space, core, owner, size) = (ref := x.ref)[:2]
                names += tile, owner
                key += ref[2:], tile[:1], space, core - number, size, names.index(tile), names.index(owner)
                if ref.compact:
                    key.append(x.declared)
                self.handles.append(x)
                self.refs.append(ref)
            elif kind is int:
                key.append(x)
            elif (part := key_of(x)) is None or (kind is Window and self.window):
                key.clear()
                break
            else:
                key.append(part)
                self.window = x if kind is Window else self.window
        self.key = tuple(key)

    def find(self) -> _Template | None:
        """If there is none, make the call in full, and then `learn` it."""
        builder = self.builder
        if builder.templates is None:
            builder.templates = _templates(*_circumstances(builder))
        template: _Template | None = builder.templates.get(self.key) or builder.known_calls.get((self.key, self.line))
        if template and (not self.window or 0 <= self.window.start <= template.room):
            return template
        self.before = builder.common.tiles_made, builder.recorder.reports, len(builder.recorder)
        return None

    def replay(self, template: _Template, waits: tuple[int, ...]) -> tuple[int, ...]:
        """Gives its events, and sets `results`."""
        builder, refs, names = self.builder, self.refs, self.names
        if template.tiles:
            for _ in range(template.new_names):
                names.append(builder.common.tile_name())
            for name, space, core, owner, size, rest in template.tiles:
                memory = _memory(space, builder.number + core, names[owner], size)
                refs.append(_new(TileRef, (names[name], memory) + rest))  # noqa: RUF005
        for position, tile in template.changes:
            self.handles[position].ref = refs[tile]
        self.results = [TileHandle.seeing(builder, refs[tile], declared) for tile, declared in template.results]
        if (op := template.op) is None:
            return waits
        operands = _filled(template.operands, template.slots, refs)
        stated = template.stated and _filled(template.stated, template.stated_slots, refs)
        prepared = Prepared(op, operands, stated, Likeness(op, operands, template.passed))
        shift = self.window.start - template.start if self.window else 0
        return builder.emit(prepared, waits, template.is_in_phase, shift, self.line)

    def learn(self, results: Sequence[Any] = ()) -> _Template | None:
        """`results` are the tiles that it made and gave back."""
        builder, (tiles_made, reports, events) = self.builder, self.before
        issued, template = len(builder.recorder) - events, _Template(builder.common.tiles_made - tiles_made, [], [], [])
        self.names += builder.common.tile_names(tiles_made)
        changed = [position for position, handle in enumerate(self.handles) if handle.ref is not self.refs[position]]
        if not self.key or issued > 1 or any(self.handles.count(self.handles[x]) > 1 for x in changed):
            return None
        if not all(type(x) is TileHandle and x.ref.name in self.names[1 + 2 * len(self.handles) :] for x in results):
            return None
        template.changes = [(x, self._position(self.handles[x].ref, template)) for x in changed]
        template.results = [(self._position(x.ref, template), x.declared) for x in results]
        if self.window:
            template.start, template.room = self.window.start, room_of(self.window)
        if issued:
            self._learn_instruction(template)
        if not 0 <= (self.window.start if self.window else 0) <= template.room:
            return None
        if builder.recorder.reports == reports:
            keep(_templates(*_circumstances(builder)), self.key, template)
        else:
            template.line = self.line
            keep(builder.known_calls, (self.key, self.line), template)
        return template

    def _learn_instruction(self, template: _Template) -> None:
        prepared, template.is_in_phase, _ = self.builder.latest
        likeness = Likeness(prepared.op, prepared.operands)
        template.op, template.passed = prepared.op, likeness.passed(self.builder.target)
        template.start -= likeness.offset
        template.operands = moved(prepared.operands, -likeness.offset)
        template.slots = self._slots(prepared.operands, template)
        if prepared.stated:
            template.stated = moved(prepared.stated, -likeness.offset)
            template.stated_slots = self._slots(prepared.stated, template)

    def _slots(self, operands: Operands, template: _Template) -> list[tuple[int, int]]:
        return [(slot, self._position(x, template)) for slot, x in enumerate(operands) if type(x) is TileRef]

    def _position(self, ref: TileRef, template: _Template) -> int:
        if ref not in self.refs:
            name, (space, core, owner, size) = ref[:2]
            assert core is not None
            where = self.names.index(name), space, core - self.builder.number, self.names.index(owner), size
            template.tiles.append(_Tile(*where, ref[2:]))
            self.refs.append(ref)
        return self.refs.index(ref)


@lru_cache(maxsize=1024)
def _memory(*fields: Any) -> Memory:
    """Placed tiles share theirs, which keeps the trace small."""
    return _new(Memory, fields)


def _filled(operands: Operands, slots: Sequence[tuple[int, int]], refs: list[TileRef]) -> Operands:
    filled = [*operands]
    for slot, tile in slots:
        filled[slot] = refs[tile]
    return _new(type(operands), filled)


def _circumstances(builder: CoreBuilder) -> tuple[Hashable, ...]:
    return builder.target, builder.kind, builder.core_id[1:], builder.concessions, builder.common.is_strict


@lru_cache(maxsize=16)
def _templates(*circumstances: Hashable) -> dict[Hashable, _Template]:
    return {}
