"""What a function's code says and which outer names it uses, in words that do not depend on the version of Python."""

import ast
import linecache
from collections.abc import Iterator
from contextlib import suppress
from dis import opmap
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

_Definition: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class NameAccess(NamedTuple):
    """As in `os.environ.get("NAME")`."""

    root: str | None
    """The outer name, or None for an attribute of anything else."""
    attributes: tuple[str, ...] = ()
    texts: tuple[str | None, ...] = ()
    """The arguments or the subscript, with None for each that is not a literal string."""


class Source(NamedTuple):
    text: str
    """Without comments, docstrings or layout."""
    accesses: list[NameAccess]
    imports: list[str]
    is_exact: bool = True
    """Whether `accesses` says what each attribute belongs to."""


def source_of(code: CodeType) -> Source:
    """From its file or, if that is gone or no longer compiles to this code, from the bytecode."""
    linecache.checkcache(code.co_filename)
    definitions, codes = _parsed("".join(linecache.getlines(code.co_filename)))
    on_line = codes.get((code.co_firstlineno, code.co_name), [])
    if code not in on_line:
        return _from_bytecode(code)
    # A line may hold several lambdas, and only the order of their code tells them apart.
    found = definitions[code.co_firstlineno, code.co_name]
    outer = {*code.co_freevars, *(name for inner in _codes(code) for name in inner.co_names)}
    own = {name for inner in _codes(code) for name in (*inner.co_varnames, *inner.co_cellvars)} - outer
    bodies = [x for node in found for x in (node.body if isinstance(node.body, list) else [node.body])]
    accesses = (x._replace(root=None) if x.root in own else x for body in bodies for x in _accesses(body))
    imports = [name for body in bodies for node in ast.walk(body) for name in _imports(node)]
    return Source(f"{on_line.index(code)} of {_text(found)}", list(dict.fromkeys(accesses)), imports)


@lru_cache(maxsize=16)
def _parsed(text: str) -> tuple[dict[tuple[int, str], list[_Definition]], dict[tuple[int, str], list[CodeType]]]:
    """A file's functions and their code, by first line and name."""
    definitions: dict[tuple[int, str], list[_Definition]] = {}
    codes: dict[tuple[int, str], list[CodeType]] = {}
    with suppress(SyntaxError, ValueError):
        tree = ast.parse(text)
        for code in _codes(compile(tree, "", "exec", dont_inherit=True)):
            codes.setdefault((code.co_firstlineno, code.co_name), []).append(code)
        for node in ast.walk(tree):
            if isinstance(node, _Definition):
                line = min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
                definitions.setdefault((line, getattr(node, "name", "<lambda>")), []).append(node)
    return definitions, codes


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    yield from (x for inner in code.co_consts if isinstance(inner, CodeType) for x in _codes(inner))


def _text(node: Any) -> str:
    """Like `ast.dump`, but without the empty fields that each version of Python adds to."""
    if isinstance(node, list):
        return f"[{', '.join(_text(x) for x in node if not _is_docstring(x))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = (f"{name}={_text(x)}" for name, x in ast.iter_fields(node) if x is not None and x != [])
    return f"{type(node).__name__}({', '.join(fields)})"


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _accesses(node: ast.AST, given: tuple[ast.expr, ...] = ()) -> Iterator[NameAccess]:
    if isinstance(node, ast.Call | ast.Subscript):
        head = node.func if isinstance(node, ast.Call) else node.value
        rest = (*node.args, *(x.value for x in node.keywords)) if isinstance(node, ast.Call) else (node.slice,)
        yield from _accesses(head, rest)
        yield from (access for x in rest for access in _accesses(x))
        return
    attributes: tuple[str, ...] = ()
    while isinstance(node, ast.Attribute):
        attributes, node = (node.attr, *attributes), node.value
    texts = tuple(x.value if isinstance(x, ast.Constant) and isinstance(x.value, str) else None for x in given)
    if attributes or isinstance(node, ast.Name):
        yield NameAccess(node.id if isinstance(node, ast.Name) else None, attributes, texts)
    if attributes and not isinstance(node, ast.Name):
        yield from _accesses(node)
    else:
        yield from (access for child in ast.iter_child_nodes(node) for access in _accesses(child))


def _imports(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def _from_bytecode(code: CodeType) -> Source:
    """Any name may then be an outer name, or an attribute of one."""
    codes = list(_codes(code))
    names = sorted({*code.co_freevars, *(name for x in codes for name in x.co_names)})
    text = [
        (x.co_code, x.co_exceptiontable, x.co_names, x.co_varnames, x.co_freevars, _constants(x.co_consts))
        for x in codes
    ]
    is_importing = any(opmap["IMPORT_NAME"] in x.co_code[::2] for x in codes)
    accesses = [access for name in names for access in (NameAccess(name), NameAccess(None, (name,)))]
    return Source(ascii(text), accesses, ["a module"] * is_importing, is_exact=False)


def _constants(values: tuple[Any, ...]) -> list[Any]:
    """A set prints in another order in each process, and code with its address."""
    return [sorted(map(repr, x)) if isinstance(x, frozenset) else x for x in values if not isinstance(x, CodeType)]
