"""The combinations of a grid, and the launch that each stands for. It knows a kernel only by its methods."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import Parameter
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ptojax.errors import PtoError

if TYPE_CHECKING:
    from ptojax.launch.kernel import Kernel

MOST_TILINGS = 4096
_MOST_VARIANTS = 64
_VARIADIC = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD


class Call(NamedTuple):
    kernel: "Kernel"
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


def points_of(grid: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    axes = {}
    for name, values in grid.items():
        if not isinstance(name, str) or isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise PtoError(
                f"a grid gives each name a list of values, as in {{'rows': [8, 16]}}, not {name!r}: {values!r}"
            )
        axes[name] = [x.item() if isinstance(x, np.integer) else x for x in values]
        if not axes[name]:
            raise PtoError(f"the grid has no value for {name}")
    if (count := prod(map(len, axes.values()))) > MOST_TILINGS:
        raise PtoError(f"the grid has {count} combinations; the limit is {MOST_TILINGS}")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


class Maker:
    """Gives each name to the first that has it: `make_kernel`, the kernel's parameters, `cores`, or its constants."""

    def __init__(self, make_kernel: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if not callable(make_kernel):
            raise PtoError(f"rank takes a Kernel, or a function that makes one, not {type(make_kernel).__name__}")
        self._make, self._args, self._fixed = make_kernel, args, kwargs
        self._parameters = {} if _is_kernel(make_kernel) else inspect.signature(make_kernel).parameters
        self._variants: dict[str, Kernel] = {}

    def __call__(self, point: Mapping[str, Any]) -> Call:
        settings, takes_any = {**self._fixed, **point}, takes_any_name(self._parameters)
        own = [x for x in settings if x in self._parameters or (takes_any and x in point and x != "cores")]
        for name, parameter in self._parameters.items():
            if name not in settings and parameter.default is Parameter.empty and parameter.kind not in _VARIADIC:
                raise PtoError(f"make_kernel takes each setting by its name, and the grid has no {name!r}")
        made: Any = self._make if _is_kernel(self._make) else self._make(**{name: settings.pop(name) for name in own})
        pair: Any = made if isinstance(made, tuple) and len(made) == 2 else (made, ())
        kernel, arguments = pair
        if not _is_kernel(kernel) or not isinstance(arguments, Mapping | tuple | list):
            given = f"({', '.join(type(x).__name__ for x in made)})" if isinstance(made, tuple) else type(made).__name__
            raise PtoError(f"make_kernel must return a Kernel, or (kernel, a tuple or dict of arguments), not {given}")
        args, kwargs = ((), dict(arguments)) if isinstance(arguments, Mapping) else (arguments, {})
        cores = (
            settings.pop("cores") if "cores" in settings and "cores" not in kernel.__signature__.parameters else None
        )
        constants = {name: settings.pop(name) for name in list(settings) if not kernel._takes(name)}
        kernel = self._varied(kernel, constants) if constants else kernel
        return Call(kernel if cores is None else kernel.on(cores=cores), (*args, *self._args), kwargs | settings)

    def _varied(self, kernel: "Kernel", constants: dict[str, Any]) -> "Kernel":
        """Building C++ takes a while, and other axes need not repeat that."""
        if kernel is not self._make or not all(isinstance(x, int | float | str) for x in constants.values()):
            return kernel._with_constants(constants)
        if (key := repr(constants)) not in self._variants:
            if len(self._variants) >= _MOST_VARIANTS:
                self._variants.clear()
            self._variants[key] = kernel._with_constants(constants)
        return self._variants[key]


def takes_any_name(parameters: Mapping[str, Parameter]) -> bool:
    return any(x.kind is Parameter.VAR_KEYWORD for x in parameters.values())


def _is_kernel(given: Any) -> bool:
    return hasattr(given, "_assessed")
