"""For a kernel whose user has asked for reuse. A trace cannot print or warn, so a recording that did is not kept."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from ptojax.launch.launch import Launch
from ptojax.launch.reuse import Surroundings


class Vouched(Surroundings):
    def observe(self, record: Callable[[], Launch]) -> tuple[Launch, Any]:
        with _listening() as heard:
            launch = record()
        return launch, None if heard else list(warnings.filters)

    def are_as(self, met: Any) -> bool:
        """Under other filters, a warning that was hidden might show."""
        return bool(met == warnings.filters)


class _Overheard:
    """Passes everything on to a stream, and notes that it was used."""

    def __init__(self, stream: Any, heard: set[str]) -> None:
        self._stream, self._heard = stream, heard

    def __getattr__(self, name: str) -> Any:
        if name in ("write", "writelines", "buffer"):
            self._heard.add(name)
        return getattr(self._stream, name)


@contextmanager
def _listening() -> Iterator[set[str]]:
    heard, show = set[str](), warnings.showwarning

    def overhear(*args: Any, **kwargs: Any) -> None:
        heard.add("warning")
        show(*args, **kwargs)

    out, err = (stream and _Overheard(stream, heard) for stream in (sys.stdout, sys.stderr))
    warnings.showwarning = overhear
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield heard
    finally:
        warnings.showwarning = show
