"""Python's `print` and `breakpoint` in a kernel. Recording keeps the kernel's names, and they act when it runs."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

from ptojax.errors import SourceLine
from ptojax.frontends.pypto.declarations import Builtin
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue, TileGroup
from ptojax.frontends.pypto.structs import Array, Record
from ptojax.frontends.pypto.syntax import TRIP, Syntax
from ptojax.isa.vf.integers import Runtime
from ptojax.launch.frames import run_as
from ptojax.trace.probes import Look

NAMES = ("print", "breakpoint")
_POSITIONS = ("get_block_idx", "get_block_num", "get_subblock_idx", "get_subblock_num")


class _Group(SimpleNamespace, Sequence[Any]):
    def __getitem__(self, index: Any) -> Any:
        return self.tiles[index]

    def __len__(self) -> int:
        return len(self.tiles)

    def current(self) -> Any:
        return self.tiles[self.cursor]

    def previous(self) -> Any:
        return self.tiles[self.cursor - 1]

    def __repr__(self) -> str:
        return repr(list(self.tiles))


class _Language:
    """`pl`, with the answers that it gave on one core."""

    def __init__(self, module: ModuleType, core: Any) -> None:
        self._module = module
        vars(self).update({name: partial(int, getattr(module, name).function(core)) for name in _POSITIONS})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def is_for_debugging(callee: Any) -> bool:
    return callee is print or callee is breakpoint


def left_in(name: str) -> str:
    advice = "use pl.printf or pl.dump_data" if name == "print" else "remove it"
    return f"{name}() works only under ptojax, and the vendor's compiler refuses it; {advice} [rule debugging]"


def frozen(value: Any) -> Any:
    """As a `Look` holds it, safe from what the kernel does next."""
    if isinstance(value, PlacedTile):
        return value.ref
    if isinstance(value, TensorValue):
        return value.window if value.shape is not None else value.window._replace(shape=(), strides=())
    if isinstance(value, TileGroup):
        return _Group(tiles=frozen(tuple(value.tiles)), cursor=value.tiles.index(value.current()))
    if isinstance(value, Record):
        return SimpleNamespace(**{name: frozen(item) for name, item in value.fields.items()})
    if type(value) is tuple or isinstance(value, Array):
        return tuple(map(frozen, value))
    return int(value) if isinstance(value, Runtime) else value


def names_in(node: ast.AST) -> list[str]:
    """In the order of the text."""
    names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
    return list(dict.fromkeys(part.id for part in sorted(names, key=lambda x: (x.lineno, x.col_offset))))


def outer_names(constants: Mapping[str, Any], core: Any) -> dict[str, Any]:
    return {name: _Language(value, core) if _is_language(value) else value for name, value in constants.items()}


def look_for(
    callee: Any, node: ast.Call, syntax: Syntax, names: Mapping[str, Any], constants: Mapping[str, Any], core: Any
) -> Look:
    """Its values are yet to be frozen."""
    line = syntax.lines[node]
    if callee is breakpoint:
        return Look(line, names, partial(_break, syntax, node, outer_names(constants, core)))
    used = names_in(node)
    outer = outer_names({name: constants[name] for name in used if name in constants}, core)
    return Look(line, {name: names[name] for name in used if name in names}, partial(_print, syntax, node, outer))


def _is_language(value: Any) -> bool:
    return (
        isinstance(value, ModuleType)
        and "get_block_idx" in vars(value).get("__all__", ())
        and isinstance(value.get_block_idx, Builtin)
    )


def _print(syntax: Syntax, node: ast.Call, outer: Mapping[str, Any], values: Mapping[str, Any]) -> None:
    eval(syntax.compiled(node).replace(co_name=syntax.tree.name), {**outer, **values, TRIP: lambda: True})


def _break(syntax: Syntax, node: ast.Call, outer: Mapping[str, Any], values: Mapping[str, Any]) -> None:
    """As in Python, the debugger stops before the next statement."""
    following = min(_later_statements(syntax, node), default=node.lineno)
    statements = [(node.lineno, "breakpoint()"), (following, "pass")]
    run_as(syntax.tree.name, start_of(syntax), statements, outer, values)


def start_of(syntax: Syntax) -> SourceLine:
    return SourceLine(syntax.file, syntax.tree.lineno)


def _later_statements(syntax: Syntax, node: ast.Call) -> Iterator[int]:
    return (x.lineno for x in syntax.lines if isinstance(x, ast.stmt) and x.lineno > (node.end_lineno or 0))
