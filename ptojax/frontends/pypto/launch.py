"""What the cores of one launch share: its keys, and what has been worked out from the source so far."""

import ast
import inspect
import os
from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptojax.errors import PtoError
from ptojax.frontends.pypto.source import Source, helper_source

_SECTIONS = {"section_cube": "cube", "section_vector": "vector"}


class Watch(NamedTuple):
    """A line whose tiles, registers and numbers are printed each time that it has run."""

    file: str
    number: int


class Scope(NamedTuple):
    constants: Mapping[str, Any]
    folded: dict[ast.AST, Any]
    """The values of those of the source's fixed expressions that have been reached."""


@dataclass(eq=False)
class LaunchState:
    keys: Mapping[str, Any]
    """The fields of the tiling key, and the names of data types."""
    uses_mutexes: bool
    watches: tuple[Watch, ...]
    translations: dict[Hashable, Any]
    """Of vector functions. Later launches with the same keys and static sizes share them."""
    operands: dict[Hashable, Any] = field(default_factory=dict)
    _scopes: dict[Source, Scope] = field(default_factory=dict)
    _watched: dict[ast.stmt, list[str] | None] = field(default_factory=dict)

    def scope(self, source: Source) -> Scope:
        if source not in self._scopes:
            self._scopes[source] = Scope(ChainMap(dict(self.keys), source.constants), {})
        return self._scopes[source]

    def watched(self, source: Source, statement: ast.stmt) -> list[str] | None:
        """The names in a simple statement, if any of its lines is watched."""
        if statement not in self._watched:
            file, lines = os.path.realpath(source.start.file), range(statement.lineno, (statement.end_lineno or 0) + 1)
            is_watched = any(watch.file == file and watch.number in lines for watch in self.watches)
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            in_order = dict.fromkeys(node.id for node in sorted(names, key=lambda x: (x.lineno, x.col_offset)))
            self._watched[statement] = list(in_order) if is_watched and not hasattr(statement, "body") else None
        return self._watched[statement]

    def sections(self, source: Source, callers: tuple[Source, ...] = ()) -> set[str]:
        """The kinds of core that have a section in `source` or in the functions that it calls."""
        constants, kinds = self.scope(source).constants, set[str]()
        for node in self._reachable(source, source.tree):
            if isinstance(node, ast.Attribute) and node.attr in _SECTIONS:
                kinds.add(_SECTIONS[node.attr])
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                callee = constants.get(node.func.id)
                if inspect.isfunction(callee) and helper_source(callee) not in (*callers, source):
                    with suppress(PtoError):  # without a source, it is refused if it is reached
                        kinds |= self.sections(helper_source(callee), (*callers, source))
        return kinds

    def _reachable(self, source: Source, node: ast.AST) -> Iterator[ast.AST]:
        """As with the vendor, the other side of a branch on a constant does not count."""
        children: Any = ast.iter_child_nodes(node)
        if isinstance(node, ast.If):
            test = node.test
            if isinstance(test, ast.Call) and getattr(test.func, "attr", None) == "constexpr" and test.args:
                test = test.args[0]
            if test in source.fixed:
                with suppress(Exception):  # the interpreter says what is wrong with it
                    code = compile(ast.Expression(test), source.start.file, "eval")
                    children = node.body if eval(code, {}, self.scope(source).constants) else node.orelse
        yield node
        for child in children:
            yield from self._reachable(source, child)
