"""Tracebacks that hold only the user's frames, with stand-ins for the functions that were read rather than run."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from types import CodeType, TracebackType
from typing import Any, ParamSpec, TypeVar

from ptojax.errors import PtoError, SourceLine
from ptojax.trace.blame import is_users

_P = ParamSpec("_P")
_R = TypeVar("_R")


def hiding_our_frames(function: Callable[_P, _R]) -> Callable[_P, _R]:
    @wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            hide_our_frames(error)
            raise  # which, with no argument, adds no entry for this frame

    return wrapper


def hide_our_frames(error: BaseException) -> None:
    """A fault of ptojax's own keeps them."""
    entries = list(entries_of(error))
    last_of_ours = max((position for position, entry in enumerate(entries) if _is_ours(entry)), default=0)
    if isinstance(error, PtoError):
        error.__traceback__ = linked([entry for entry in entries if is_users(entry.tb_frame)])
    elif any(is_users(entry.tb_frame) for entry in entries[last_of_ours:]):
        error.__traceback__ = linked([entry for entry in entries if not _is_ours(entry)])


def entries_of(error: BaseException) -> Iterator[TracebackType]:
    entry = error.__traceback__
    while entry:
        yield entry
        entry = entry.tb_next


def linked(entries: Sequence[TracebackType]) -> TracebackType | None:
    following = None
    for entry in reversed(entries):
        following = TracebackType(following, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return following


def run_as(
    name: str, start: SourceLine, lines: Sequence[tuple[int, str]], outer: Mapping[str, Any], names: Any
) -> None:
    """Runs statements as if they stood on those lines of the function that starts there, with `names` as its own."""
    body = []
    for number, statement in lines:
        body += ast.parse(statement).body
        for node in ast.walk(body[-1]):
            vars(node).update(lineno=number - start.number + 1, end_lineno=number - start.number + 1)
            vars(node).update(col_offset=-1, end_col_offset=-1)
    code: CodeType = compile(ast.Module(body, []), start.file, "exec")
    exec(code.replace(co_name=name, co_qualname=name, co_firstlineno=start.number), {**outer}, names)


def entry_at(name: str, start: SourceLine, line: int, outer: Mapping[str, Any], names: Any) -> TracebackType:
    """For a traceback, in which a debugger finds those names."""
    try:
        run_as(name, start, [(line, "raise StopIteration")], outer, names)
    except StopIteration as error:
        return [*entries_of(error)][-1]
    raise AssertionError


def _is_ours(entry: TracebackType) -> bool:
    package = str(entry.tb_frame.f_globals.get("__name__")).partition(".")[0]
    return package in ("ptojax", "ptojax_lowering", "contextlib") and not is_users(entry.tb_frame)
