"""Finds what a kernel's own code calls a tile."""

import inspect
import traceback
from collections.abc import Iterable
from typing import Any

from ptojax.trace.blame import is_users

_MOST_ITEMS, _DEEPEST = 32, 2
"""Larger and deeper collections are not searched, as a kernel may make a tile on every trip."""
_PLAIN = frozenset({int, float, str, bool, type(None)})


def variable_holding(tile: object) -> str | None:
    """Such as `sums`, `buffers[1]` or `state.top`: the first in the outermost running function that holds it."""
    frames = [frame for frame, _ in traceback.walk_stack(inspect.currentframe()) if is_users(frame)]
    for frame in reversed(frames):
        for name, value in frame.f_locals.items():
            if type(value) not in _PLAIN and (path := _path(value, tile, _DEEPEST)) is not None:
                return f"{name}{path}" if name.isidentifier() else None
    return None


def _path(holder: Any, tile: object, depth: int) -> str | None:
    if holder is tile:
        return ""
    if not depth or isinstance(holder, type(tile)):
        return None
    form, items = _items(holder)
    for key, item in items:
        if type(item) not in _PLAIN and (path := _path(item, tile, depth - 1)) is not None:
            return form.format(key) + path
    return None


def _items(holder: Any) -> tuple[str, Iterable[tuple[Any, Any]]]:
    if isinstance(holder, list | tuple | dict) and len(holder) <= _MOST_ITEMS:
        if fields := getattr(holder, "_fields", None):
            return ".{}", zip(fields, holder, strict=False)
        return "[{!r}]", holder.items() if isinstance(holder, dict) else enumerate(holder)
    attributes = getattr(holder, "__dict__", {})
    return ".{}", (x for x in attributes.items() if x[0][0] != "_") if len(attributes) <= _MOST_ITEMS else ()
