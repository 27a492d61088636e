"""Where a sweep or a kernel is defined, so that another process can find it, and running the file that defines it."""

import runpy
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from ptojax.errors import PtoError, SourceLine
from ptojax.files import failing_as
from ptojax.shim import install_pypto
from ptojax.trace.blame import failing_line


class Origin(NamedTuple):
    file: str | None
    """None for a built-in sweep."""
    name: str


def running_module() -> Mapping[str, Any]:
    """The names of the module whose top level is running."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame.f_globals if frame else {}


def named_values(module: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A module's values, and then those in its lists, tuples and dicts."""
    public = {name: value for name, value in module.items() if not name.startswith("__")}
    yield from public.items()
    for name, value in public.items():
        if isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            yield from ((f"{name}[{key}]", item) for key, item in items)


def origin_in(module: Mapping[str, Any], is_wanted: Callable[[Any], bool]) -> Origin | None:
    file = module.get("__file__")
    names = (name for name, value in named_values(module) if is_wanted(value))
    return next((Origin(file, name) for name in names), None) if isinstance(file, str) else None


def run_file(path: Path) -> dict[str, Any]:
    """The names that a Python file defines. What it prints goes to standard error."""
    try:
        with failing_as(f"cannot read {str(path)!r}"):
            compile(path.read_bytes(), path, "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        source = SourceLine(str(path), getattr(error, "lineno", None) or 1)
        raise PtoError(f"{type(error).__name__}: {getattr(error, 'msg', error)}", source) from None
    folder = str(path.resolve().parent)  # goes first, as with `python file.py`, for the file's own imports
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    install_pypto()
    with running_users_code():
        return runpy.run_path(str(path))


@contextmanager
def users_code() -> Iterator[None]:
    """What it raises becomes a `PtoError` at its line."""
    try:
        yield
    except PtoError:
        raise
    except (Exception, SystemExit) as error:
        if (source := failing_line(error)) is None:
            raise
        raise PtoError(f"{type(error).__name__}: {error}", source) from error


@contextmanager
def running_users_code() -> Iterator[None]:
    """As `users_code`, and what it prints stays out of a command's own output."""
    with users_code(), redirect_stdout(sys.stderr):
        yield
