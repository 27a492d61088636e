"""A function's syntax tree, and what follows from that alone."""

import ast
import inspect
from contextlib import suppress
from copy import copy
from functools import cached_property, lru_cache, partial
from itertools import takewhile
from types import CodeType
from typing import Any

from ptojax.errors import PtoError, SourceLine

TRIP = "<trip>"
"""The name that a comprehension calls for each item."""
_ON_NAMES = (ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare)


class Text:
    """Taken as soon as a function is met, since its file may be edited before it is first launched."""

    def __init__(self, code: CodeType) -> None:
        self.code, self._lines, self._first = code, list[str](), 0
        with suppress(OSError):
            self._lines, self._first = inspect.findsource(code)

    @cached_property
    def syntax(self) -> "Syntax":
        return Syntax(self._parsed(), self.code.co_filename)

    def _parsed(self) -> ast.FunctionDef:
        name, start = self.code.co_name, SourceLine(self.code.co_filename, self.code.co_firstlineno)
        try:
            lines = inspect.getblock(self._lines[self._first :])
            # Indented under an `if`, a nested definition parses whatever its comments and strings look like.
            is_nested = lines[0][0].isspace()
            module = ast.parse("if 1:\n" * is_nested + "".join(lines))
        except (IndexError, SyntaxError):
            raise PtoError(f"the source of {name} cannot be read; define it in a file or notebook", start) from None
        except RecursionError:
            raise PtoError(f"{name} nests too deep for Python to parse", start) from None
        node = module.body[0].body[0] if isinstance(module.body[0], ast.If) else module.body[0]
        if not isinstance(node, ast.FunctionDef) or name == "<lambda>":
            raise PtoError("only a function defined with a plain `def` is supported", start)
        if node.name != name:
            raise PtoError(f"the file has changed since {name} was defined; import it again", start)
        return ast.increment_lineno(node, self._first - is_nested)


def text_of(code: CodeType) -> Text:
    return _text(code, id(code))


@lru_cache(maxsize=512)
def _text(code: CodeType, identity: int) -> Text:
    """Equal code may come from different files and texts, hence `identity`."""
    return Text(code)


class Syntax:
    def __init__(self, tree: ast.FunctionDef, file: str) -> None:
        self.tree, self.file = tree, file
        parameters = [node.arg for node in ast.walk(tree.args) if isinstance(node, ast.arg)]
        self.positional = tuple(x.arg for x in (*tree.args.posonlyargs, *tree.args.args))
        self.is_positional = len(self.positional) == len(parameters)
        """Whether it has no other parameters."""
        self.depths = _depths(tree)
        self.height = max(self.depths.values())
        self.lines: dict[ast.AST, SourceLine] = {
            node: SourceLine(file, node.lineno) for node in self.depths if isinstance(node, ast.stmt | ast.expr)
        }
        self.assigned: dict[ast.AST, list[str]] = {}
        """The names that each loop's or branch's body assigns."""
        self._may_leave: set[ast.AST] = set()
        """The loops that hold a `break` of their own, or a `return`."""
        self.fixed: set[ast.AST] = set()
        """The expressions that call nothing and use none of the function's own names. A launch evaluates each once."""
        self._compiled: dict[ast.expr, CodeType] = {}
        self.own = {*parameters, *stored_names(*tree.body)}
        self._survey()
        self.endless = {node for node in self.assigned if isinstance(node, ast.While) and self._is_endless(node)}
        """The loops that nothing can end once they have started."""
        parts = {child for node in self.fixed for child in _children(node)}
        self.outer = [node for node in self.depths if node in self.fixed and node not in parts]
        """The fixed expressions that are no part of another."""
        self.callees = {node.func for node in self.depths if isinstance(node, ast.Call)}
        self.nests = self._nests()
        """For each `for`, those whose counts multiply to the trips that it is sure to make. None do if it may leave."""

    def _survey(self) -> None:
        """From the leaves up, so that a long chain takes neither recursion nor quadratic time."""
        stores: dict[ast.AST, set[str]] = {}
        exits: dict[ast.AST, set[type]] = {}
        varying = set[ast.AST]()
        for node in reversed(self.depths):
            children = _children(node)
            stores[node] = set[str]().union(*map(stores.__getitem__, children))
            exits[node] = {type(node)} & {ast.Break, ast.Return} | {x for child in children for x in exits[child]}
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                stores[node].add(node.id)
            if isinstance(node, ast.For | ast.While | ast.If):
                self.assigned[node] = sorted({name for x in node.body + node.orelse for name in stores[x]})
            if isinstance(node, ast.For | ast.While) and exits[node]:
                self._may_leave.add(node)
                exits[node].discard(ast.Break)
            if (
                isinstance(node, ast.Call)
                or (isinstance(node, ast.Name) and node.id in self.own)
                or varying & {*children}
            ):
                varying.add(node)
            elif isinstance(node, ast.expr):
                self.fixed.add(node)

    def _nests(self) -> dict[ast.For, list[ast.For]]:
        nests = {x: [] if x in self._may_leave else [x] for x in self.depths if isinstance(x, ast.For)}
        for outer, around in nests.items():
            if any(isinstance(node, ast.Continue) for node in ast.walk(outer)):
                continue
            for inner in outer.body:
                if isinstance(inner, ast.For) and nests[inner]:
                    nests[inner] += takewhile(partial(self._has_steady_bounds, inner), around)
        return nests

    def _has_steady_bounds(self, inner: ast.For, outer: ast.For) -> bool:
        changing = {*self.assigned[outer], *stored_names(outer.target)}

        def is_steady(node: ast.AST) -> bool:
            if isinstance(node, ast.Name):
                return node.id not in changing
            if isinstance(node, ast.Subscript):  # the size of a tensor, but not an element
                return isinstance(node.value, ast.Attribute)
            return isinstance(node, _ON_NAMES) or (isinstance(node, ast.Attribute) and node.attr == "shape")

        parts = (node for node in ast.walk(inner.iter) if isinstance(node, ast.expr) and node is not inner.iter)
        is_range = isinstance(inner.iter, ast.Call) and getattr(inner.iter.func, "attr", None) == "range"
        return is_range and all(node in self.fixed or is_steady(node) for node in parts)

    def _is_endless(self, loop: ast.While) -> bool:
        parts = [node for node in ast.walk(loop.test) if isinstance(node, ast.expr)]
        looks_inside = any(isinstance(op, ast.In | ast.NotIn) for node in parts for op in getattr(node, "ops", ()))
        may_change = (not isinstance(x, _ON_NAMES) or getattr(x, "id", None) in self.assigned[loop] for x in parts)
        return not (loop in self._may_leave or looks_inside or any(may_change))

    def compiled(self, expression: ast.expr) -> CodeType:
        """For `eval`. Its comprehensions call `TRIP`."""
        if expression not in self._compiled:
            copies: dict[Any, Any] = {node: copy(node) for node in ast.walk(expression)}
            for node, twin in copies.items():
                for field, part in ast.iter_fields(node):
                    setattr(
                        twin, field, [copies.get(x, x) for x in part] if type(part) is list else copies.get(part, part)
                    )
                if isinstance(node, ast.comprehension):
                    trip = ast.copy_location(ast.Call(ast.Name(TRIP, ast.Load()), [], []), node.iter)
                    twin.ifs.insert(0, ast.fix_missing_locations(trip))
            self._compiled[expression] = compile(ast.Expression(copies[expression]), self.file, "eval")
        return self._compiled[expression]


def stored_names(*roots: ast.AST) -> set[str]:
    nodes = (node for root in roots for node in ast.walk(root))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def elif_of(node: ast.If) -> ast.If | None:
    return node.orelse[0] if len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If) else None


def _children(node: ast.AST) -> list[ast.AST]:
    """Without operators and contexts, which have no parts and are shared."""
    return [child for child in ast.iter_child_nodes(node) if child._fields or isinstance(child, ast.stmt)]


def _depths(tree: ast.FunctionDef) -> dict[ast.AST, int]:
    """Of the body's nodes, parents first. A chain of `elif`, or of operators from the left, is one level."""
    depths: dict[ast.AST, int] = dict.fromkeys(tree.body, 1)
    pending = list(depths)
    for node in pending:
        for child in _children(node):
            is_chained = (isinstance(node, ast.If) and child is elif_of(node)) or (
                isinstance(node, ast.BinOp) and isinstance(child, ast.BinOp) and child is node.left
            )
            depths[child] = depths[node] + (isinstance(child, ast.stmt | ast.expr) and not is_chained)
            pending.append(child)
    return depths
