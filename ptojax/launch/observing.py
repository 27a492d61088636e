"""A launch that a user makes. It is shown to those who check, price or watch it, and an error stops in its kernel."""

import warnings
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from ptojax.builder.core import naming
from ptojax.check.acceptance import judged
from ptojax.engine.step import Machine
from ptojax.errors import PtoError, SourceLine
from ptojax.isa.operands import TileRef, Window
from ptojax.launch.defaults import DEFAULTS
from ptojax.launch.frames import entries_of, entry_at, linked
from ptojax.launch.launch import Launch, Scene, scenes
from ptojax.launch.probing import Timing, Values, Visit, contents, pay_visits, without_contents
from ptojax.numerics.settings import usual_settings
from ptojax.statements import is_python
from ptojax.trace.probes import Look, Probes
from ptojax.trace.trace import Trace


def observed(record: Callable[[], Launch]) -> tuple[Launch, dict[str, Any]]:
    """The launch, and its `results`."""
    with scenes() as begun, naming(bool(DEFAULTS.inspect or DEFAULTS.watches)):
        try:
            launch = record()
        except PtoError as error:
            _stop(error, begun[-1] if begun else None, None)
            raise
    if DEFAULTS.inspect:
        DEFAULTS.inspect(launch.trace)
    try:
        launch.trace.runnable()
    except PtoError as error:
        _stop(error, launch.scene, launch.trace)
        raise
    if DEFAULTS.profile:
        DEFAULTS.profile(launch.trace)
    visits = _visits(launch.scene.probes)
    try:
        return launch, _results_with(visits, launch) if visits else launch.results()
    except PtoError as error:  # an index out of range, which only data shows
        _stop(error, None, launch.trace)
        raise


def warn_of_strays(trace: Trace) -> None:
    """A launch in place may touch the bytes of other arrays, so even a plain run says so."""
    for finding in judged(x for x in trace.findings if x.kind == "out-of-bounds").standing:
        warnings.warn_explicit(finding._message, RuntimeWarning, *finding._sources[0][:2])


def _visits(probes: Probes) -> list[Visit]:
    visits = [Visit(probe, _act) for probe in probes.listed if any(look.action for look in probe.looks)]
    for watch in DEFAULTS.watches:
        visits += watch._visits(probes)
    return sorted(visits, key=lambda visit: visit.probe.events)


def _act(look: Look, values: Mapping[str, Any]) -> None:
    if look.action:
        look.action(values)


def _results_with(visits: list[Visit], launch: Launch) -> dict[str, Any]:
    if not launch.scene.has_data:
        _visit_without_data(visits)
        return launch.results()
    timing = Timing(launch.scene.probes)
    if launch.runs_as_recorded:
        return launch.results(lambda machine: pay_visits(machine, timing, visits, prints=True))
    with usual_settings():
        pay_visits(launch.scene.machine(), timing, visits, prints=False)
    return launch.results()


def _visit_without_data(visits: list[Visit]) -> None:
    unseen = dict[SourceLine, None]()
    for probe, receive, _ in visits:
        if receive is _act and not probe.call:
            _act(probe.looks[0], Values(probe.looks[0].values, without_contents))
        else:
            unseen[probe.looks[0].line] = None
    for line in unseen:
        text = "this line's values cannot be shown under jit, vmap or grad; launch the kernel directly"
        warnings.warn_explicit(text, RuntimeWarning, line.file, line.number)


def _stop(error: PtoError, scene: Scene | None, trace: Trace | None) -> None:
    """What the kernel prints before its error still shows, and the traceback ends in the kernel."""
    if scene and (visits := _visits(scene.probes)):
        _visit_before_error(visits, scene)
    entries, stack = list(entries_of(error)), scene.probes.stack if scene else []
    lines = [(x.file, x.number) for x in error._sources if is_python(x.file)]
    if scene and any((x.start.file, number) in lines for x in stack for number in x.statement):
        fetch = partial(_contents_at_error, cache(partial(_machine_at_error, scene)))
        for name, start, statement, outer, probe in stack:
            entries.append(entry_at(name, start, statement.start, outer, Values(probe.looks[0].values, fetch)))
    elif trace and lines:
        entries.append(entry_at(trace.name, error._sources[0], error._sources[0].number, {}, {}))
    error.__traceback__ = linked(entries)


def _visit_before_error(visits: list[Visit], scene: Scene) -> None:
    """A core may have waited for another that was never recorded. Its prints still show their numbers."""
    if scene.has_data:
        with usual_settings():
            pay_visits(scene.machine(), timing := Timing(scene.probes), visits, prints=True)
        visits = [x for x in visits if x.receive is _act and not x.probe.call and timing.due(x.probe) is None]
    _visit_without_data([x for x in visits if x.probe.events <= (scene.probes.sound_events or 0)])


def _machine_at_error(scene: Scene) -> Machine | None:
    if not scene.has_data:
        return None
    machine, timing = scene.machine(), Timing(scene.probes)
    with usual_settings():
        machine.run(timing.sound, is_last=False)
    return machine


def _contents_at_error(machine: Callable[[], Machine | None], place: TileRef | Window) -> Any:
    return contents(found, place) if (found := machine()) else without_contents(place)
