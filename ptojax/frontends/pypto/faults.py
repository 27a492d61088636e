"""What goes wrong in a kernel's own code becomes an error that names the construct and its line."""

import ast
from typing import Any

from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.pypto.declarations import Unsupported
from ptojax.trace.blame import NEEDS_VALUE, STEERED_BY_TRACER

FAULTS: tuple[Any, ...] = (
    *(PtoError, *NEEDS_VALUE, ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
    RecursionError,  # from data that holds itself, or a launch that starts with little of the stack left
)
CONSTRUCTS = {
    ast.Pow: "the operator **",
    ast.MatMult: "the operator @",
    ast.Starred: "unpacking with *",
    ast.JoinedStr: "an f-string",
    ast.ListComp: "a list comprehension",
    ast.FunctionDef: "a nested def",
}


def unsupported(node: ast.AST) -> PtoError:
    what = CONSTRUCTS.get(type(node)) or f"`{ast.unparse(node).partition(chr(10))[0]}` ({type(node).__name__})"
    return PtoError(f"{what} is not supported")


def supported(value: Any) -> Any:
    if type(value) is Unsupported:
        raise value.refusal()
    return value


def located(error: Exception, line: SourceLine) -> PtoError:
    if isinstance(error, PtoError):
        return error._at(line)
    return PtoError(STEERED_BY_TRACER if isinstance(error, NEEDS_VALUE) else f"{type(error).__name__}: {error}", line)
