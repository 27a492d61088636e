"""The variables outside a kernel. Each has one value in a launch, whichever function reads it."""

import inspect
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any

from ptojax.frontends.pypto.source import Source, VectorFunction


class Variables:
    """As with the vendor, those of the scope that defines the kernel keep the values that they had then.

    That holds for the ones that the kernel and its vector functions name. Any other is read afresh by each launch.
    """

    def __init__(self, kernel: Source) -> None:
        self.kernel = kernel
        self._kept: dict[str, dict[int, Any]] = {}
        self._sources = [kernel]  # which keep alive what `_owner` identifies
        around, seen = kernel.around, {kernel.function}
        for source in self._sources:
            current = _current(source.function)
            for name in around.keys() & _names(source.function.__code__):
                value = around[name]
                if name not in current or current[name] is not value:
                    continue  # another variable of that name
                if source is kernel or isinstance(source, VectorFunction):
                    self._kept.setdefault(name, {})[_owner(source.function, name)] = value
                callee = Source(value) if inspect.isfunction(value) else value
                if isinstance(callee, Source) and callee.function not in seen:
                    seen.add(callee.function)
                    self._sources.append(callee)

    def seen_by(self, source: Source) -> ChainMap[str, Any]:
        function = source.function
        owners = ((name, _owner(function, name)) for name in self._kept)
        kept = {name: self._kept[name][owner] for name, owner in owners if owner in self._kept[name]}
        first = source.around if source is self.kernel else {}
        return ChainMap(first, kept, *_current(function).maps, source.around)


def _current(function: Any) -> ChainMap[str, Any]:
    closure = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            closure[name] = cell.cell_contents
    return ChainMap(closure, function.__globals__)


def _owner(function: Any, name: str) -> int:
    """Identifies the cell or module in which `function` finds `name`."""
    free = function.__code__.co_freevars
    return id(function.__closure__[free.index(name)] if name in free else function.__globals__)


def _names(code: CodeType) -> Iterator[str]:
    yield from (*code.co_names, *code.co_freevars)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
