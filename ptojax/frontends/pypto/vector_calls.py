"""A kernel's call of a vector function. Calls whose arguments are alike share one translation."""

from collections.abc import Hashable, Mapping
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from ptojax.builder.core import keep
from ptojax.errors import SourceLine
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.memory import PlacedTile
from ptojax.frontends.pypto.outer_reads import outer_reads_of, still_hold
from ptojax.frontends.pypto.scalars import exact
from ptojax.frontends.pypto.source import Source
from ptojax.frontends.pypto.structs import Array, Record
from ptojax.frontends.pypto.vector import Translation, VectorInterpreter
from ptojax.isa.record import Operands
from ptojax.isa.vf.builder import Pointer
from ptojax.isa.vf.call import VF, vf_operands
from ptojax.isa.vf.program import first_equal
from ptojax.numerics.dtypes import I32, DType
from ptojax.trace.probes import Probe

_MOST_TRANSLATIONS = 1024


class _Translated(NamedTuple):
    operands: Operands
    positions: tuple[int | None, ...]
    """Which of the call's tiles each of the program's is. None is the AR register."""
    warnings: list[tuple[str, SourceLine]]
    is_debugged: bool


class _Unlike(Exception):
    """An argument that cannot be compared with those of other calls."""


def call_vector_function(core: Core, source: Source, arguments: Mapping[str, Any], depth: int) -> None:
    is_debugged, events = _issue_call(core, source, arguments, depth), len(core.recorder.table)
    if is_debugged or core.launch.watches:
        twin = _translate(core, source, arguments, depth, shows=True)
        if twin.looks:
            core.recorder.probes.listed.append(Probe(events, core.number, tuple(twin.looks), _operands(twin)))


def _issue_call(core: Core, source: Source, arguments: Mapping[str, Any], depth: int) -> bool:
    """Whether the function calls `print` or `breakpoint`."""
    line, tiles = core.line, list[PlacedTile]()
    locked = [x for x in arguments.values() if type(x) is PlacedTile]
    try:
        modes = core.vector_mask, core.settings.get("saturation")
        likeness = source, line, modes, *(_likeness(x, tiles) for x in arguments.values())
    except _Unlike:
        translation = _translate(core, source, arguments, depth)
        core.perform(core.guarded(VF, _operands(translation), locked))
        return translation.is_debugged
    key = likeness, *((tile.ref, tile.mutexes) for tile in tiles)
    if key not in core.known:
        if likeness not in (translations := core.launch.translations):
            translated = _recalled(core, likeness) or _new(core, source, arguments, depth, likeness, tiles)
            _keep(translations, likeness, translated)
        operands, positions, warnings, is_debugged = translations[likeness]
        _warn(core, warnings)
        refs = tuple((core.special if position is None else tiles[position]).ref for position in positions)
        keep(core.known, key, (core.guarded(VF, operands._replace(tiles=refs), locked), is_debugged))
    guarded, is_debugged = core.known[key]
    core.perform(guarded)
    return bool(is_debugged)


def _recalled(core: Core, likeness: Hashable) -> _Translated | None:
    translated, outer_reads = core.launch.earlier_translations.get(likeness, (None, []))
    return translated if still_hold(core.launch, outer_reads) else None


def _new(
    core: Core, source: Source, arguments: Mapping[str, Any], depth: int, likeness: Hashable, tiles: list[PlacedTile]
) -> _Translated:
    translation = _translate(core, source, arguments, depth)
    positions = tuple(tiles.index(x) if x in tiles else None for x in translation.tiles.values())
    translated = _Translated(_operands(translation), positions, translation.vf.warnings, translation.is_debugged)
    outer_reads = outer_reads_of(core.launch, translation.sources, arguments.values())
    if outer_reads is not None and not translation.reads_unseen:
        _keep(core.launch.earlier_translations, likeness, (translated, outer_reads))
    return translated


def _keep(cache: dict[Hashable, Any], key: Hashable, value: Any) -> None:
    if len(cache) >= _MOST_TRANSLATIONS:
        cache.clear()
    cache[key] = value


def _translate(
    core: Core, source: Source, arguments: Mapping[str, Any], depth: int, shows: bool = False
) -> Translation:
    call = core.line
    translation = Translation(call, shows)

    def special() -> Pointer:
        translation.tiles["spr.ar"] = core.special
        return Pointer("spr.ar", I32, None)

    translation.vf.vector_mask, translation.vf.special = core.vector_mask, special
    translation.vf.saturation = core.settings.get("saturation")
    VectorInterpreter(source, core, translation).run(arguments, depth)
    core.line = call
    _warn(core, translation.vf.warnings)
    return translation


def _warn(core: Core, warnings: list[tuple[str, SourceLine]]) -> None:
    for message, line in warnings:
        core.warn("constraint", message, line)


def _operands(translation: Translation) -> Operands:
    operands = vf_operands(translation.vf, {name: tile.ref for name, tile in translation.tiles.items()})
    return operands._replace(program=first_equal(operands.program))


def _likeness(value: Any, tiles: list[PlacedTile]) -> Any:
    """All that a translation can learn from `value`. The tiles in it are added to `tiles`."""
    if type(value) is PlacedTile:
        if value not in tiles:
            tiles.append(value)
        return tiles.index(value), value.dtype, value.shape, value.ref.valid
    if isinstance(value, int | float | np.generic):
        return type(value), exact(value)
    if isinstance(value, str | DType | Enum | None):
        return type(value), value
    if isinstance(value, tuple | Record | Array):
        return type(value), tuple(getattr(value, "fields", ())), *(_likeness(item, tiles) for item in value)
    raise _Unlike
