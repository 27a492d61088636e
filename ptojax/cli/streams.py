"""Standard output and error while a command runs: they escape what they cannot encode, and a failure is not lost."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ptojax.errors import PtoError

_TITLES = {"stdout": "standard output", "stderr": "standard error"}


@contextmanager
def watching_streams() -> Iterator[None]:
    """If a write fails, ends in `BrokenPipeError` or a `PtoError`, whatever became of that failure inside.

    argparse and logging swallow it, rich turns it into an exit, and JAX logs it and raises an error of its own.
    """
    failures: dict[str, OSError] = {}
    try:
        with _watching("stderr", failures), _watching("stdout", failures):
            yield
    finally:
        for name, failure in failures.items():
            if isinstance(failure, BrokenPipeError):
                raise failure
            raise PtoError(f"cannot write to {_TITLES[name]}: {failure.strerror or failure}")


def complain(message: str) -> None:
    """On standard error, if that still works."""
    with suppress(OSError, PtoError), watching_streams():
        print(message, file=sys.stderr)


class _Closed(io.TextIOBase):
    """For a stream that the process was started without, where Python has None."""

    def write(self, text: str) -> int:
        if text:
            raise OSError(errno.EBADF, "it is closed")
        return 0


@contextmanager
def _watching(name: str, failures: dict[str, OSError]) -> Iterator[None]:
    """The stream stays the object that it was, since a script under `exec` may do anything with it."""

    def write(text: str) -> Any:
        is_aftermath = name == "stderr" and "stdout" in failures
        return len(text) if is_aftermath else attempt(plain_write, text)

    def attempt(action: Callable[..., Any], *args: Any) -> Any:
        try:
            return action(*args)
        except OSError as failure:
            failures.setdefault(name, failure)
            raise

    stream: Any = getattr(sys, name) or _Closed()
    setattr(sys, name, stream)
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    plain_write, plain_flush = stream.write, stream.flush
    stream.write, stream.flush = write, partial(attempt, plain_flush)
    try:
        yield
    finally:
        with suppress(OSError, ValueError, AttributeError):  # a script may have closed it, or put its own in its place
            attempt(getattr(sys, name).flush)
        stream.write, stream.flush = plain_write, plain_flush
        if name in failures:  # what is still buffered would fail again as Python exits
            with suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
