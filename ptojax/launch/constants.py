"""Makes a kernel again with other values for the constants of its Python module, which itself stays as it is.

Only the module's statements that lie between those constants and the kernel run again, in a copy of its names.
"""

import __future__

import ast
import dis
import linecache
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import filterfalse
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from ptojax.errors import PtoError, listing
from ptojax.numerics.dtypes import DType, find_dtype

if TYPE_CHECKING:
    from ptojax.launch.kernel import Kernel

_CHANGING = ("append", "extend", "insert", "add", "update", "setdefault")


class _Statement(NamedTuple):
    code: CodeType
    reads: set[str]
    """The module's names that it reads, or that the functions which it defines do."""
    writes: set[str]
    is_assignment: bool


class Module:
    """That of a kernel's function, as far as the kernel's definition depends on it."""

    def __init__(self, function: Callable[..., Any], aliases: Sequence[str]) -> None:
        """`aliases` are what the module calls the kernel, the best first. Without one, it has no constants."""
        self._names, self._statements = getattr(function, "__globals__", {}), tuple[_Statement, ...]()
        if aliases:
            file, flags = function.__code__.co_filename, function.__code__.co_flags
            text = "".join(linecache.getlines(file, self._names))
            self._statements = _statements(text, file, flags & __future__.annotations.compiler_flag)
        defined = [name for name in aliases if any(name in x.writes for x in self._statements)][:1]
        self.kernel_name = "".join(defined)
        self._needed = self._closure(set(defined), lambda x: (x.writes, x.reads))
        assigned = {name for x in self._statements if x.is_assignment for name in x.writes}
        self.constants = sorted(x for x in assigned & self._needed if not callable(self._names.get(x)))

    def kernel_with(self, constants: Mapping[str, Any]) -> "Kernel":
        values = {name: _like(self._names.get(name), name, x) for name, x in constants.items()}
        rebound = {name for name in self._needed if sum(name in x.writes for x in self._statements) > 1}
        stale = (self._closure({*values, *rebound}, lambda x: (x.reads, x.writes)) & self._needed) - values.keys()
        self._require_source_of_helpers()
        names = {**self._names, **values}
        for statement in self._statements:
            if statement.writes & stale:
                exec(statement.code, names)
                names.update(values)
        return cast("Kernel", names[self.kernel_name])

    def _closure(self, names: set[str], step: Callable[[_Statement], tuple[set[str], set[str]]]) -> set[str]:
        steps = list(map(step, self._statements))
        while more := {name for causes, effects in steps if causes & names for name in effects} - names:
            names = names | more
        return names

    def _require_source_of_helpers(self) -> None:
        """In a notebook, those of another cell would go on reading the old values."""
        unseen = sorted(self._needed.difference(*(x.writes for x in self._statements)))
        functions = {name: getattr(self._names.get(name), "function", self._names.get(name)) for name in unseen}
        if helpers := [name for name, x in functions.items() if getattr(x, "__globals__", None) is self._names]:
            advice = "define them with the kernel, or make the kernel in a function that takes the values"
            raise PtoError(f"the constants cannot be changed for {listing(helpers, 'and')}; {advice}")


def _like(old: Any, name: str, value: Any) -> Any:
    """A command line gives words. Left as it is, "false" would count as true."""
    if isinstance(old, DType):
        return find_dtype(value)
    if not (isinstance(value, str) and isinstance(old, int | float)):
        return value
    if value.lower() not in ("true", "false"):
        raise PtoError(f"{name} is {old!r} in its module, so it cannot be {value!r}")
    return value.lower() == "true"


@lru_cache(maxsize=8)
def _statements(text: str, file: str, flags: int) -> tuple[_Statement, ...]:
    try:
        body = ast.parse(text, file).body
    except SyntaxError:  # a notebook's cell with a magic command
        return ()
    found = []
    for node in filterfalse(_is_script, body):
        module = ast.Module([node], [])
        eager = compile(module, file, "exec", dont_inherit=True)  # so that annotations count as read
        writes = {x.argval for x in dis.get_instructions(eager) if x.opname == "STORE_NAME"} | set(_changed(node))
        is_assignment = not isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)
        code = compile(module, file, "exec", flags, dont_inherit=True)
        found.append(_Statement(code, set(_reads(eager)), writes, is_assignment))
    return tuple(found)


def _is_script(node: ast.stmt) -> bool:
    """It uses the kernel, and may be the very statement that is ranking it."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        return True
    calls = (ast.unparse(x.func) for x in ast.walk(node) if isinstance(x, ast.Call))
    return not isinstance(node, ast.FunctionDef | ast.ClassDef) and any(
        x == "rank" or x.endswith("cost.rank") for x in calls
    )


def _reads(code: CodeType) -> Iterator[str]:
    yield from (x.argval for x in dis.get_instructions(code) if x.opname in ("LOAD_NAME", "LOAD_GLOBAL"))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _reads(inner)


def _changed(node: ast.AST) -> Iterator[str]:
    """The names whose values a statement changes in place."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda):
        return
    if isinstance(node, ast.Attribute | ast.Subscript) and (
        isinstance(node.ctx, ast.Store) or getattr(node, "attr", None) in _CHANGING
    ):
        base = node.value
        while isinstance(base, ast.Attribute | ast.Subscript):
            base = base.value
        yield from [base.id] if isinstance(base, ast.Name) else ()
    for child in ast.iter_child_nodes(node):
        yield from _changed(child)
