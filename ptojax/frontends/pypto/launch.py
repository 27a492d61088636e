"""What the cores of one launch share: its keys, and what has been worked out from the source so far."""

import ast
import inspect
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.pypto import debugging
from ptojax.frontends.pypto.limits import Budget, Trips
from ptojax.frontends.pypto.source import Source, VectorFunction
from ptojax.frontends.pypto.syntax import TRIP, Syntax
from ptojax.frontends.pypto.variables import Variables
from ptojax.launch.watching import WatchedLines
from ptojax.trace.cores import CoreKind

_SECTIONS: dict[str, CoreKind] = {"section_cube": "cube", "section_vector": "vector"}


class Scope(NamedTuple):
    syntax: Syntax
    constants: Mapping[str, Any]
    folded: dict[ast.AST, Any]
    """The values of those of the source's fixed expressions that have been reached."""
    sites: dict[ast.Call, Callable[[Any], Any]]
    """The calls that have been prepared."""


@dataclass(eq=False)
class LaunchState:
    keys: Mapping[str, Any]
    """The fields of the tiling key, and the names of data types."""
    variables: Variables
    trips: Trips
    uses_mutexes: bool
    watches: tuple[WatchedLines, ...]
    earlier_translations: dict[Hashable, Any]
    """Those of the kernel's launches so far, each with what it read from outside."""
    translations: dict[Hashable, Any] = field(default_factory=dict)
    """Those of vector functions that hold in this launch."""
    scopes: dict[Source, Scope] = field(default_factory=dict)
    signatures: dict[Source, inspect.Signature] = field(default_factory=dict)
    debugging_calls: dict[SourceLine, str] = field(default_factory=dict)
    """Those that `sections` has met, which the vendor's compiler would too."""
    reads_unseen: bool = False
    """Whether it may have read an outer value other than through a fixed expression or a default."""

    def __post_init__(self) -> None:
        """These caches end with the launch, and hold no more than its source does."""
        self.helper, self.watched = cache(Source), cache(partial(_names_if_watched, self.watches))

    def own(self, source: Source) -> Source:
        """This launch's `Source` for that of any launch. Each makes those of helpers anew."""
        is_lasting = source is self.variables.kernel or isinstance(source, VectorFunction)
        return source if is_lasting else self.helper(source.function)

    def scope(self, source: Source) -> Scope:
        if source not in self.scopes:
            constants = ChainMap(*filter(None, (dict(self.keys), *self.variables.seen_by(source).maps)))
            self.scopes[source] = Scope(source.syntax, constants, {}, {})
        return self.scopes[source]

    def signature(self, source: Source) -> inspect.Signature:
        if source not in self.signatures:
            self.signatures[source] = inspect.signature(source.function)
        return self.signatures[source]

    def sections(self, kernel: Source) -> set[CoreKind]:
        """The kinds of core that have a section in `kernel` or in the functions that it calls."""
        kinds, sources, seen = set[CoreKind](), [kernel], {kernel.function}
        self.scope(kernel)
        for source in sources:
            with suppress(PtoError):  # a helper without a source is refused if it is reached
                scope = self.scope(source)
                for node in _reachable(scope, Budget(self.trips)):
                    if isinstance(node, ast.Attribute):
                        kinds.add(_SECTIONS[node.attr])
                    elif inspect.isfunction(callee := scope.constants.get(node.id)) and callee not in seen:
                        seen.add(callee)
                        sources.append(self.helper(callee))
                    elif isinstance(callee, VectorFunction) and callee.function not in seen:
                        seen.add(callee.function)
                        sources.append(callee)
                    elif callee is None and node.id in debugging.NAMES and node.id not in scope.syntax.own:
                        self.debugging_calls[scope.syntax.lines[node]] = node.id
        return kinds


def _names_if_watched(watches: tuple[WatchedLines, ...], source: Source, statement: ast.stmt) -> list[str] | None:
    """The names in a simple statement, if any of its lines is watched."""
    lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
    if hasattr(statement, "body") or not any(watch.meet(source.start.file, lines) for watch in watches):
        return None
    return debugging.names_in(statement)


def _reachable(scope: Scope, budget: Budget) -> Iterator[ast.Attribute | ast.Name]:
    """Sections and the names called. As with the vendor, the other side of a branch on a constant does not count."""
    pending = [*_outline(scope.syntax.tree)]
    for node in pending:
        if not isinstance(node, ast.If):
            yield node
            continue
        test, parts = node.test, [node.test, *node.body, *node.orelse]
        if isinstance(test, ast.Call) and getattr(test.func, "attr", None) == "constexpr" and test.args:
            test = test.args[0]
        if test in scope.syntax.fixed:
            with suppress(Exception):  # the interpreter says what is wrong with it
                holds = eval(scope.syntax.compiled(test), {TRIP: budget.trip}, scope.constants)
                parts = [*(node.body if holds else node.orelse)]
        pending += [found for part in parts for found in _outline(part)]


@lru_cache(maxsize=4096)
def _outline(root: ast.AST) -> tuple[ast.Attribute | ast.Name | ast.If, ...]:
    """The sections, the names called and the branches in `root`, without what those branches hold."""
    found, pending = list[ast.Attribute | ast.Name | ast.If](), [root]
    for node in pending:
        if isinstance(node, ast.If) or (isinstance(node, ast.Attribute) and node.attr in _SECTIONS):
            found.append(node)
            continue
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            found.append(node.func)
        pending += ast.iter_child_nodes(node)
    return tuple(found)
