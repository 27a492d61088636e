"""A function's syntax tree, which depends only on its code, and the function itself, whose surroundings may change."""

import ast
import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

from ptojax.errors import PtoError, SourceLine


class Syntax:
    def __init__(self, code: CodeType) -> None:
        self.tree = _parsed(code)
        nodes = (node for node in ast.walk(self.tree) if isinstance(node, ast.stmt | ast.expr))
        self.lines: dict[ast.AST, SourceLine] = {node: SourceLine(code.co_filename, node.lineno) for node in nodes}
        self.positional = code.co_varnames[: code.co_argcount]
        self.is_positional = len(self.positional) == sum(isinstance(x, ast.arg) for x in ast.walk(self.tree.args))
        """Whether it has no other parameters."""
        self.assigned = {
            node: assigned_names(node.body + node.orelse)
            for node in self.lines
            if isinstance(node, ast.For | ast.While | ast.If)
        }
        """The names that each loop or branch assigns."""

    @cached_property
    def fixed(self) -> frozenset[ast.AST]:
        """The expressions that call nothing and use none of the function's own names. A launch evaluates each once."""
        own = {x.arg for x in ast.walk(self.tree.args) if isinstance(x, ast.arg)} | {*assigned_names(self.tree.body)}

        def varies(node: ast.AST) -> bool:
            return isinstance(node, ast.Call) or (isinstance(node, ast.Name) and node.id in own)

        expressions = (node for node in self.lines if isinstance(node, ast.expr))
        return frozenset(node for node in expressions if not any(map(varies, ast.walk(node))))


@lru_cache(maxsize=512)
def _syntax(code: CodeType, identity: int) -> Syntax:
    """Equal code may come from different files and texts, hence `identity`."""
    return Syntax(code)


def _parsed(code: CodeType) -> ast.FunctionDef:
    start = SourceLine(code.co_filename, code.co_firstlineno)
    try:
        lines, first = inspect.getsourcelines(code)
        # Indented under an `if`, a nested definition parses whatever its comments and strings look like.
        is_nested = lines[0][0].isspace()
        module = ast.parse("if 1:\n" * is_nested + "".join(lines))
    except (OSError, SyntaxError):
        raise PtoError(f"the source of {code.co_name} cannot be read; define it in a file or notebook", start) from None
    node = module.body[0].body[0] if isinstance(module.body[0], ast.If) else module.body[0]
    if not isinstance(node, ast.FunctionDef):
        raise PtoError("only a function defined with a plain `def` is supported", start)
    return ast.increment_lineno(node, first - 1 - is_nested)


class Source:
    def __init__(self, function: Callable[..., Any], around: Mapping[str, Any] | None = None) -> None:
        """`around` holds the names of the scope that defines it, of which its annotations may use any."""
        if not inspect.isfunction(function):
            raise PtoError(f"expected a function, not {function!r}")
        self.function, self.name = function, function.__name__
        self.start = SourceLine(function.__code__.co_filename, function.__code__.co_firstlineno)
        self.around = dict(around or {})

    @property
    def syntax(self) -> Syntax:
        code = self.function.__code__
        return _syntax(code, id(code))

    def annotation(self, parameter: str, constants: Mapping[str, Any]) -> Any:
        annotation = self.function.__annotations__.get(parameter)
        if not isinstance(annotation, str):
            return annotation
        try:  # as `typing.get_type_hints` would, but with the outer names
            return eval(annotation, {}, constants)
        except Exception as error:
            raise PtoError(f"the annotation of {parameter} fails: {error}", self.start) from None


class VectorFunction(Source):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise PtoError(f"{self.name} is a vector function, which only a kernel can call", self.start)


def surroundings(function: Any) -> Mapping[str, Any]:
    """The names of the scope that defines a function which is being decorated."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("ptojax.frontends."):
        frame = frame.f_back
    return frame.f_locals if getattr(function, "__code__", None) in frame.f_code.co_consts else {}


def assigned_names(body: list[ast.stmt]) -> list[str]:
    nodes = (node for statement in body for node in ast.walk(statement))
    return sorted({node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)})
