"""`pl.jit`, and the launch that writes its tensors in place."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

import numpy as np

from ptojax.errors import PtoError
from ptojax.frontends.pypto.interpreter import Interpreter, VectorFunction, bound_arguments
from ptojax.frontends.pypto.library import Core
from ptojax.frontends.pypto.parameters import parameter
from ptojax.frontends.pypto.source import Source, surroundings
from ptojax.launch.kernel import Kernel
from ptojax.launch.sharing import share_memory
from ptojax.numerics.host import to_numpy
from ptojax.trace.blame import calling_line

_ARCHITECTURES = {None: "a5", "a5": "a5", "a3": "a2a3", "a2": "a2a3", "a2a3": "a2a3"}
_WITHOUT_EFFECT = ("auto_mutex", "name", "compile_timeout")


@dataclass
class Defaults:
    target: str | None = None
    """Set by `ptojax exec --target`, for every kernel defined afterwards."""


DEFAULTS = Defaults()


class PyptoKernel(Kernel):
    """Launched as the vendor's are, `kernel(...)` or `kernel[stream, cores](...)`, it writes its arrays in place.

    `kernel.on(...)` is an ordinary `Kernel`, which changes no argument.
    """

    _writes_in_place = True

    def on(self, *args: Any, **kwargs: Any) -> Kernel:
        configured = super().on(*args, **kwargs)
        assert isinstance(configured, PyptoKernel)
        configured._writes_in_place = False
        return configured

    def __getitem__(self, key: Any) -> Callable[..., dict[str, Any]]:
        _stream, cores, *keys = key if isinstance(key, tuple) and len(key) > 1 else (None, key)
        try:
            if keys:
                raise PtoError("tiling keys and datatype keys in a launch are not supported")
            configured = self.on(cores=cores)
        except PtoError as error:
            raise error._at(calling_line()) from None
        assert isinstance(configured, PyptoKernel)
        return configured._launch_in_place

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self._launch_in_place(*args, **kwargs) if self._writes_in_place else super().__call__(*args, **kwargs)

    def _launch_in_place(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Returns the tensors written, too. For JAX arrays, which cannot change, that is the only way to get them."""
        try:
            given = bound_arguments(self.__name__, self._function, list(args), kwargs)
            arguments, hosts = share_memory(given)
            launch = self._launch((), arguments)
            results = launch.results()
        except PtoError as error:
            raise error._at(calling_line()) from None
        for finding in launch.trace.findings:
            if finding.kind == "out-of-bounds":
                warnings.warn_explicit(finding._message, RuntimeWarning, *finding._sources[0][:2])
        for name in results.keys() & hosts.keys():
            if not hosts[name].flags.writeable:
                raise PtoError(f"the kernel writes {name}, which is read-only", calling_line())
        for name, value in results.items():
            if name in hosts:
                np.copyto(hosts[name], to_numpy(value))
        return {
            name: given[name] if name in hosts else launch.presented(name, value) for name, value in results.items()
        }


def jit(target: Any = None, *, arch: str | None = None, **options: Any) -> Any:
    """Make a kernel of a function's source. Used as `@pl.jit` or `@pl.jit(...)`."""
    if target is None:
        return partial(jit, arch=arch, **options)
    source = Source(target, surroundings(target))

    @wraps(target)
    def record(*args: Any, **kwargs: Any) -> Any:
        for name, value in options.items():
            if name not in _WITHOUT_EFFECT and value is not None:
                raise PtoError(f"pl.jit({name}=...) is not supported", source.start)
        given = bound_arguments(source.name, target, list(args), kwargs)
        arguments = {name: parameter(name, source.annotation(name), value) for name, value in given.items()}
        return Interpreter(source, Core()).run(arguments)

    if arch not in _ARCHITECTURES:
        raise PtoError(f"pl.jit(arch={arch!r}) is not supported; choose 'a5' or 'a3'", source.start)
    kernel = PyptoKernel(record, lambda window: window)
    kernel._options = kernel.on(DEFAULTS.target or _ARCHITECTURES[arch])._options
    return kernel


def vector_function(function: Any = None) -> Any:
    """Mark a function whose body works on registers, through `vf`."""
    return vector_function if function is None else VectorFunction(function, surroundings(function))
