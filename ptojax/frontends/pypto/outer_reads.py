"""What functions read from outside, so that a later launch can tell whether a translation or a trace still holds.

Outer values enter a function only through its fixed expressions and its defaults. If each of those gave a plain value,
then nothing else was read, and evaluating them again is far quicker than translating or recording again.
"""

import ast
from collections.abc import Callable, Hashable, Iterable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from ptojax.errors import SourceLine
from ptojax.frontends.pypto.declarations import TileType
from ptojax.frontends.pypto.interpreter import Interpreter
from ptojax.frontends.pypto.launch import LaunchState
from ptojax.frontends.pypto.limits import Budget, Trips
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue
from ptojax.frontends.pypto.source import Source, VectorFunction
from ptojax.frontends.pypto.structs import Array, Record, Struct
from ptojax.frontends.pypto.syntax import Syntax
from ptojax.frontends.pypto.vector import Translation, VectorInterpreter
from ptojax.isa.vf.integers import Runtime
from ptojax.launch.arguments import Arguments
from ptojax.launch.fingerprints import Unknowable, fingerprint
from ptojax.launch.launch import Launch
from ptojax.launch.reuse import Surroundings


class OuterReads(NamedTuple):
    source: Source
    syntax: Syntax
    values: dict[ast.AST, Hashable]
    """Their fingerprints."""


class _NoCore(NamedTuple):
    """Enough of a core to evaluate a fixed expression."""

    launch: LaunchState
    budget: Budget
    line: SourceLine


class OuterValues(Surroundings):
    def __init__(self, launch: LaunchState, parameters: Callable[[], Mapping[str, Any]]) -> None:
        self._launch, self._parameters = launch, parameters

    def key(self, arguments: Arguments) -> Hashable:
        try:
            parameters = self._parameters()
        except Exception:
            raise Unknowable from None  # recording says what is wrong
        return self._launch.watches, _plain((dict(self._launch.keys), parameters, arguments.parameters))

    def observe(self, record: Callable[[], Launch]) -> tuple[Launch, Any]:
        recorded, launch = record(), self._launch
        outer_reads = None if launch.reads_unseen else outer_reads_of(launch, launch.scopes)
        defaults = self._defaults(sources := [*launch.signatures])
        return recorded, None if outer_reads is None or defaults is None else (outer_reads, sources, defaults)

    def are_as(self, met: Any) -> bool:
        outer_reads, sources, defaults = met
        return still_hold(self._launch, outer_reads) and self._defaults(sources) == defaults

    def _defaults(self, sources: list[Source]) -> Hashable | None:
        signatures = (self._launch.signature(self._launch.own(source)) for source in sources)
        try:
            return _plain([[*map(_described, signature.parameters.values())] for signature in signatures])
        except (Unknowable, RecursionError):
            return None


def outer_reads_of(
    launch: LaunchState, sources: Iterable[Source], arguments: Iterable[Any] = ()
) -> list[OuterReads] | None:
    """None if one of them, or of `arguments`, is not plain."""
    try:
        _plain([*arguments])
        return [_reads_of(launch, source) for source in sources]
    except (Unknowable, RecursionError):
        return None


def still_hold(launch: LaunchState, outer_reads: list[OuterReads]) -> bool:
    try:
        return all(_holds(launch, launch.own(source), syntax, values) for source, syntax, values in outer_reads)
    except Exception:
        return False  # recording says what is wrong, if it still comes there


def _holds(launch: LaunchState, source: Source, syntax: Syntax, values: dict[ast.AST, Hashable]) -> bool:
    core = _NoCore(launch, Budget(Trips(launch.trips.most)), source.start)
    is_vector = isinstance(source, VectorFunction)
    reader = VectorInterpreter(source, core, Translation(core.line)) if is_vector else Interpreter(source, core)
    return reader.syntax is syntax and all(_read(syntax, node, reader.value(node)) == x for node, x in values.items())


def _reads_of(launch: LaunchState, source: Source) -> OuterReads:
    syntax, _, folded, _ = launch.scope(source)
    return OuterReads(source, syntax, {node: _read(syntax, node, value) for node, value in folded.items()})


def _read(syntax: Syntax, node: ast.AST, value: Any) -> Hashable:
    """What is only called counts by its identity. If it has a source, that is checked in its turn."""
    return (id(value), value) if node in syntax.callees else _plain(value)


def _described(parameter: Any) -> tuple[Any, ...]:
    return parameter.name, int(parameter.kind), *[parameter.default] * (parameter.default is not parameter.empty)


def _plain(value: Any) -> Hashable:
    return fingerprint(value, _of_the_language)


def _of_the_language(value: Any) -> Hashable:
    kind = type(value)
    if kind in (Runtime, PlacedTile) or (isinstance(value, Enum) and kind.__module__.startswith("ptojax.")):
        return value  # type: ignore[no-any-return]
    if kind in (TileType, TensorValue, Record, Struct, Array):
        return _plain(vars(value))
    if kind is slice:
        return _plain((value.start, value.stop, value.step))
    raise Unknowable
