"""A function's syntax tree, and the names that it can see."""

import ast
import inspect
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from ptojax.errors import PtoError, SourceLine


class Source:
    def __init__(self, function: Callable[..., Any], outer: Mapping[str, Any] | None = None) -> None:
        """`outer` holds the names around the definition, of which the function's annotations may use any."""
        if not inspect.isfunction(function):
            raise PtoError(f"expected a function, not {function!r}")
        self.function, self.name = function, function.__name__
        self.start = SourceLine(function.__code__.co_filename, function.__code__.co_firstlineno)
        self._outer = dict(outer or {})
        self.parameters = tuple(inspect.signature(function).parameters)

    @cached_property
    def tree(self) -> ast.FunctionDef:
        try:
            lines, first = inspect.getsourcelines(self.function.__code__)
            # Indented under an `if`, a nested definition parses whatever its comments and strings look like.
            is_nested = lines[0][0].isspace()
            module = ast.parse("if 1:\n" * is_nested + "".join(lines))
        except (OSError, SyntaxError):
            raise PtoError(
                f"the source of {self.name} cannot be read; define it in a file or notebook", self.start
            ) from None
        node = module.body[0].body[0] if isinstance(module.body[0], ast.If) else module.body[0]
        if not isinstance(node, ast.FunctionDef):
            raise PtoError("only a function defined with a plain `def` is supported", self.start)
        return ast.increment_lineno(node, first - 1 - is_nested)

    @cached_property
    def lines(self) -> dict[ast.AST, SourceLine]:
        nodes = (node for node in ast.walk(self.tree) if isinstance(node, ast.stmt | ast.expr))
        return {node: SourceLine(self.start.file, node.lineno) for node in nodes}

    @cached_property
    def fixed(self) -> frozenset[ast.AST]:
        """The expressions that call nothing and use none of the function's own names, so that they never change."""
        own = {*self.parameters, *assigned_names(self.tree.body)}

        def varies(node: ast.AST) -> bool:
            return isinstance(node, ast.Call) or (isinstance(node, ast.Name) and node.id in own)

        expressions = (node for node in self.lines if isinstance(node, ast.expr))
        return frozenset(node for node in expressions if not any(map(varies, ast.walk(node))))

    @property
    def constants(self) -> ChainMap[str, Any]:
        """As with the vendor, a name around the definition has the value that it had then, if it had one."""
        closure = {}
        for name, cell in zip(self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True):
            with suppress(ValueError):
                closure[name] = cell.cell_contents
        return ChainMap(self._outer, closure, self.function.__globals__)

    def annotation(self, parameter: str, constants: Mapping[str, Any]) -> Any:
        annotation = self.function.__annotations__.get(parameter)
        if not isinstance(annotation, str):
            return annotation
        try:
            return eval(annotation, {}, constants)  # as `typing.get_type_hints` would, but with the outer names
        except Exception as error:
            raise PtoError(f"the annotation of {parameter} fails: {error}", self.start) from None


class VectorFunction(Source):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise PtoError(f"{self.name} is a vector function, which only a kernel can call", self.start)


@lru_cache(maxsize=256)
def helper_source(function: Callable[..., Any]) -> Source:
    return Source(function)


def surroundings(function: Any) -> Mapping[str, Any]:
    """The names of the scope that defines a function which is being decorated."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("ptojax.frontends."):
        frame = frame.f_back
    return frame.f_locals if getattr(function, "__code__", None) in frame.f_code.co_consts else {}


def assigned_names(body: list[ast.stmt]) -> list[str]:
    nodes = (node for statement in body for node in ast.walk(statement))
    return sorted({node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)})
