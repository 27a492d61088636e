"""Bytes that nothing wrote, followed from the instruction that first reads them to a result that is stored."""

from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ptojax.check.memory_effects import MemoryEffects, operand_at
from ptojax.check.messages import elements, operand_name, place_name
from ptojax.check.registers.walk import Area, Call, Walk, walk
from ptojax.check.shadow import Labels, Shadow
from ptojax.check.taint import propagate
from ptojax.check.threads.labels import Labelling
from ptojax.errors import Finding, Kind, PtoError, SourceLine
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.regions import GLOBAL, Memory, Region
from ptojax.isa.simt.call import joined, span_of
from ptojax.isa.simt.program import ThreadInstr
from ptojax.isa.steps import Step
from ptojax.trace.table import Instr, Row
from ptojax.trace.trace import Trace

MAX_ORIGINS = np.iinfo(np.uint16).max
_REMEMBERED_CALLS = 64


class _Origin(NamedTuple):
    """What a label stands for."""

    text: str
    sources: tuple[SourceLine, ...]
    tile: Hashable = None
    is_read: bool = True
    """False while the bytes have only lain in memory."""
    cure: str = "write them first, or keep them out of the valid region or mask"
    kind: Kind = "uninitialized"


class Unwritten:
    def __init__(self, trace: Trace, effects: Mapping[Row, MemoryEffects], excused: Set[int]) -> None:
        """What is read at the `excused` times is another finding's business."""
        self.findings: list[tuple[int, Finding]] = []
        self._target, self._instrs, self._excused = trace.target, trace.instrs, excused
        self._trace = trace
        self._blank_stores: dict[int, Memory] = {}
        """By their positions, the findings of stores that hold nothing but unwritten bytes, with their tensors."""
        self._results: set[Memory] = set()
        """The tensors that are given anything else."""
        self._shadows: dict[Memory, Shadow] = {}
        self._origins = [_Origin("", ()), _Origin("nothing has written", (), is_read=False)]
        self._labels: dict[Hashable, int] = {}
        self._causes: set[Hashable] = set()
        self._calls: dict[Hashable, Labels] = {}
        self._time = 0
        endings = trace.instrs.last_uses(lambda row: effects[row].memories if row in effects else ())
        for row, source in zip(trace.instrs.rows(), trace.instrs.sources(), strict=True):
            if row in effects:
                self._visit(row, source, effects[row])
            for memory in endings.get(self._time, ()):
                self._shadows.pop(memory, None)
            self._time += 1
        self._soften_spare_outputs()

    def _soften_spare_outputs(self) -> None:
        """Beside real results, a tensor that gets nothing else is spare. Anyone who read it would notice at once."""
        for position, tensor in self._blank_stores.items():
            if self._results and tensor not in self._results:
                time, finding = self.findings[position]
                text = f"{finding._message.rpartition('; ')[0]}, which gets nothing else, so it must not be read"
                self.findings[position] = time, replace(finding, severity="warning", _message=text, _is_minor=True)

    def _shadow(self, memory: Memory) -> Shadow:
        if (shadow := self._shadows.get(memory)) is None:
            shadow = self._shadows[memory] = Shadow(memory.size)
        return shadow

    def _label(self, key: Hashable, origin: _Origin) -> int:
        if key not in self._labels:
            if len(self._origins) > MAX_ORIGINS:
                raise PtoError(f"check follows at most {MAX_ORIGINS} different reads of unwritten memory")
            self._labels[key] = len(self._origins)
            self._origins.append(origin)
        return self._labels[key]

    def _visit(self, row: Row, source: SourceLine, effects: MemoryEffects) -> None:
        self._fill(effects.assumed_written, 0)
        if effects.call:
            reads, writes = effects.regions
            if self._are_clean(reads) and not effects.has_blanks:
                self._fill(writes, 0)
            else:
                self._call(self._instrs[self._time], *effects.call)
        if effects.has_threads:
            self._launch(self._instrs[self._time])
        for step in effects.steps:
            if self._are_clean(step.reads):
                self._fill(step.writes, self._leftover(row, source) if step.writes_poison else 0)
            elif not step.is_output:
                self._step(self._instrs[self._time], step)
        if (borrowed := effects.borrowed) and borrowed.memory in self._shadows:
            self._lend(borrowed, row, source, effects)

    def _are_clean(self, reads: Iterable[Region | Scalar]) -> bool:
        regions = (read for read in reads if isinstance(read, Region) and read.memory.space != GLOBAL)
        return self._time in self._excused or all(self._shadow(region.memory).is_clean(region) for region in regions)

    def _fill(self, regions: Iterable[Region], label: int) -> None:
        for region in regions:
            if region.memory.space != GLOBAL:
                self._shadow(region.memory).fill(region, label)
            else:
                self._results.add(region.memory)

    def _leftover(self, row: Row, source: SourceLine) -> int:
        if isinstance(window := getattr(row.operands, "src", None), Window) and window.present:
            text = f"{row.op} on line {source.number} has loaded from past the end of {window.memory.owner}"
            cure = "load only what the tensor has, or keep them out of the valid region or mask"
            return self._label(("excess", source), _Origin(text, (source,), None, False, cure, "out-of-bounds"))
        if not (row.op.scratch or row.op.spoils):
            return 0
        text = f"{row.op} on line {source.number} has used as scratch"
        return self._label(("scratch", source), _Origin(text, (source,), is_read=False))

    def _lend(self, borrowed: Region, row: Row, source: SourceLine, effects: MemoryEffects) -> None:
        """An operand that lies there is a finding of its own."""
        if not any(borrowed.overlaps(write) for step in effects.steps for write in step.writes):
            span = f"bytes [{borrowed.start:#x}, {borrowed.end:#x}) of {borrowed.memory.space}"
            text = f"{row.op} on line {source.number} has overwritten, as the chip takes {span} for its scratch"
            origin = _Origin(text, (source,), is_read=False, cure="place the tile elsewhere")
            self._fill([borrowed], self._label(("borrowed", source), origin))

    def _step(self, instr: Instr, step: Step) -> None:
        labels = [self._read(instr, read) if isinstance(read, Region) else None for read in step.reads]
        results = propagate(instr.op, instr.operands, step, labels)
        if not step.writes:
            self._report(instr, results[0], "the kernel's own code")
        for write, result in zip(step.writes, results, strict=False):
            if write.memory.space != GLOBAL:
                self._shadow(write.memory).write(write, result)
            else:
                self._store(instr, write, result)

    def _store(self, instr: Instr, write: Region, labels: Labels) -> None:
        origin, count = self._origins[labels.max()], len(self.findings)
        is_blank = labels.min() == labels.max() and origin.sources == (instr.source,)
        if labels.any():
            part = "parts of" if instr.op.fault else elements(np.broadcast_to(labels, write.valid) == labels.max())
            self._report(instr, labels, f"{part} what {instr.op} stores in {write.memory.owner}")
        if not is_blank:
            self._results.add(write.memory)
        elif len(self.findings) > count:
            self._blank_stores[count] = write.memory

    def _read(self, instr: Instr, region: Region) -> Labels:
        if region.memory.space == GLOBAL:
            return np.zeros((1, 1), np.uint16)
        labels = self._shadow(region.memory).read(region)
        for label, is_fresh in self._unread(labels):
            name, tile = operand_at(instr, region.memory, region.base, is_write=False)[1:]
            part = elements(is_fresh, region.origin) if isinstance(tile, TileRef) else ""
            text = (
                f"{instr.op} reads {part} {place_name(self._trace, instr, region.memory, region.base, is_write=False)}"
            )
            labels[is_fresh] = self._first_read(
                (name, part), text, (instr.source,), label, (region.memory, region.base)
            )
        return labels

    def _unread(self, labels: Labels) -> list[tuple[int, np.ndarray]]:
        present = np.flatnonzero(np.bincount(labels.ravel())).tolist()
        return [(label, labels == label) for label in present if not self._origins[label].is_read]

    def _first_read(self, key: Hashable, text: str, lines: tuple[SourceLine, ...], label: int, tile: Hashable) -> int:
        lying = self._origins[label]
        text = f"{' '.join(text.split())}, which {lying.text}"
        origin = lying._replace(text=text, sources=(*lines, *lying.sources), tile=tile, is_read=True)
        return self._label((key, lines, label), origin)

    def _call(self, instr: Instr, call: Call, areas: list[Area]) -> None:
        def views() -> list[Labels]:
            return [self._shadow(x.memory).stretch(x.start, x.start + x.where.stop - x.where.start) for x in areas]

        found = walk(call)
        before = np.concatenate(views()) * found.is_read
        if (after := self._calls.pop(key := (call, instr.source, before.tobytes()), None)) is None:
            after = self._through(instr, call, found, before)
        self._calls[key] = after
        if len(self._calls) > _REMEMBERED_CALLS:
            del self._calls[next(iter(self._calls))]
        for area, view in zip(areas, views(), strict=True):
            np.copyto(view, after[area.where], where=found.is_written[area.where])

    def _through(self, instr: Instr, call: Call, found: Walk, before: Labels) -> Labels:
        tiles = dict(zip(call.program.tiles, zip(instr.operands.tiles, call.tiles, strict=True), strict=True))
        for label, is_fresh in self._unread(before):
            by_line: dict[tuple[SourceLine, str], list[int]] = {}
            for position in np.unique(found.first_load[is_fresh]).tolist():
                by_line.setdefault((found.loads[position][0].source, found.loads[position][1]), []).append(position)
            for (line, name), positions in by_line.items():
                (tile, (start, end)), is_loaded = tiles[name], is_fresh & np.isin(found.first_load, positions)
                part = _lanes(tile, is_loaded[start:end]) if is_loaded[start:end].any() else "bytes outside"
                text = f"{found.loads[positions[0]][0].mnemonic} loads {part} {operand_name(self._trace, name, tile)}"
                before[is_loaded] = self._first_read((name, part), text, (line, instr.source), label, tile[1:3])
        labels = np.zeros(found.graph.size, np.uint16)
        labels[found.before] = before
        for node, (name, line) in found.blanks.items():
            origin = _Origin(f"register {name} keeps lanes that nothing has written", (line, instr.source), line)
            labels[node] = self._label((name, line), origin)
        found.graph.spread(labels)
        return labels[found.after]

    def _launch(self, instr: Instr) -> None:
        o, is_excused = instr.operands, self._time in self._excused
        stretches, anchors = joined([*map(span_of, o.places)])
        for memory, _, end in stretches:  # a shadow that grows leaves its earlier views behind
            if memory.space != GLOBAL:
                self._shadow(memory).stretch(0, end)
        shadows = [None if x.memory.space == GLOBAL else self._shadow(x.memory).stretch(*x[1:]) for x in stretches]

        def read(load: ThreadInstr, thread: int, label: int) -> int:
            if is_excused or self._origins[label].is_read:
                return 0 if is_excused else label
            name, place = o.program.places[load.place], o.places[load.place]
            text = f"thread {thread} of {o.program.name} reads bytes of {name}"
            return self._first_read(name, text, (load.source, instr.source), label, (place.memory, place.start))

        def stored(store: ThreadInstr, label: int) -> None:
            self._results.add(memory := o.places[store.place].memory)
            if label:
                sink = f"what {o.program.name} stores in {memory.owner}"
                self._report(instr._replace(source=store.source), np.array([label], np.uint16), sink)

        Labelling(o, self._trace.flushes_subnormals, anchors, shadows, read, stored).follow()

    def _report(self, instr: Instr, labels: Labels, sink: str) -> None:
        origin = self._origins[labels.max()]
        causes = {("from", origin.sources[0]), ("in", origin.tile), ("to", instr.source)}
        if self._causes.isdisjoint(causes):
            text = f"on {self._target}, {origin.text}; they reach {sink}; {origin.cure}"
            sources = tuple(dict.fromkeys((*origin.sources, instr.source)))
            self.findings.append((self._time, Finding(origin.kind, "error", text, sources)))
        self._causes |= causes


def _lanes(tile: TileRef, flags: np.ndarray) -> str:
    """Where flags for a tile's bytes are set, by stored row and column."""
    padded = np.pad(flags, (0, -len(flags) % tile.pitch))
    return elements(padded.reshape(-1, tile.pitch // tile.dtype.size, tile.dtype.size).max(axis=2))
