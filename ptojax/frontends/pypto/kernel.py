"""`pl.jit`, and the launch that writes its tensors in place."""

import inspect
from collections.abc import Container, Hashable, Mapping, Sequence
from functools import cache, partial
from typing import Any, Self

import numpy as np

from ptojax.builder.core import Common
from ptojax.engine.step import reporting
from ptojax.errors import PtoError
from ptojax.frontends.pypto.call_sites import KernelInterpreter
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.core_limits import within_limits
from ptojax.frontends.pypto.debugging import left_in
from ptojax.frontends.pypto.declarations import Unsupported
from ptojax.frontends.pypto.interpreter import bound_arguments, running_functions
from ptojax.frontends.pypto.keys import Keys
from ptojax.frontends.pypto.launch import LaunchState
from ptojax.frontends.pypto.limits import MAX_TRIPS, Trips
from ptojax.frontends.pypto.outer_reads import OuterValues
from ptojax.frontends.pypto.parameters import parameter
from ptojax.frontends.pypto.pipelining.plan import planned
from ptojax.frontends.pypto.pipelining.running import PipelinedInterpreter
from ptojax.frontends.pypto.progress import Progress, shown_on, unseen
from ptojax.frontends.pypto.simt import launching
from ptojax.frontends.pypto.source import Source, VectorFunction, surroundings
from ptojax.frontends.pypto.variables import Variables
from ptojax.launch.arguments import Arguments
from ptojax.launch.defaults import DEFAULTS
from ptojax.launch.frames import hiding_our_frames
from ptojax.launch.kernel import Kernel, with_kinds
from ptojax.launch.launch import Launch
from ptojax.launch.observing import observed, warn_of_strays
from ptojax.launch.sharing import share_memory
from ptojax.numerics.host import to_numpy
from ptojax.targets import TargetName
from ptojax.trace.blame import calling_line

MAX_INSTRUCTIONS = 30_000_000
"""With their mutexes and events, attention kernels issue millions."""
_ARCHITECTURES: dict[str | None, TargetName] = {
    None: "a5",
    "a5": "a5",
    "3510": "a5",
    "a3": "a2a3",
    "a2": "a2a3",
    "a2a3": "a2a3",
}
_WITHOUT_EFFECT = ("name", "compile_timeout", "schedmode", "sk_cap")
_USUAL = (("mode", "simd"), ("sanitizer", False))


class PyptoKernel(Kernel):
    """Launched as the vendor's are, `kernel(...)` or `kernel[stream, cores](...)`, it writes its arrays in place.

    `kernel.on(...)` is an ordinary `Kernel`, which changes no argument.
    """

    _is_strict_by_default = False
    _reuses = True

    def __init__(self, variables: Variables, keys: Keys, uses_mutexes: bool, refused: list[str], pipeline: Any) -> None:
        self._source, self._variables = variables.kernel, variables
        super().__init__(self._source.function, lambda window: window)
        self._keys, self._uses_mutexes, self._refused, self._pipeline = keys, uses_mutexes, refused, pipeline
        self._chosen: dict[str, Any] | None = None
        self._writes_in_place = True
        self._stream: Any = None
        self._translations: dict[Hashable, Any] = {}

    def _copy(self) -> Self:
        configured = super()._copy()
        configured._writes_in_place = False
        return configured

    def __getitem__(self, key: Any) -> "PyptoKernel":
        stream, cores, *keys = key if isinstance(key, tuple) and len(key) > 1 else (None, key)
        try:
            configured = self.on(cores=cores)
        except PtoError as error:
            raise error._at(calling_line()) from None
        configured._chosen, configured._writes_in_place = self._keys.chosen(keys), True
        configured._stream = stream
        return configured

    @hiding_our_frames
    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self._launch_in_place(args, kwargs) if self._writes_in_place else super().__call__(*args, **kwargs)

    def _with_constants(self, constants: Mapping[str, Any], others: Sequence[str] = ()) -> Kernel:
        keys = {name: x for name, x in constants.items() if name in self._keys.names}
        rest = {name: x for name, x in constants.items() if name not in keys}
        varied = super()._with_constants(rest, self._keys.names) if rest else self._copy()
        assert isinstance(varied, PyptoKernel)
        if keys or self._chosen:
            varied._chosen = varied._keys.by_name((self._chosen or {}) | keys)
        varied._set_constants |= frozenset(keys)
        return varied

    def _constants(self) -> dict[str, Any]:
        for option in self._refused:
            raise PtoError(f"pl.jit({option}=...) is not supported", self._source.start)
        return self._keys.chosen(()) if self._chosen is None else self._chosen

    def _launch(self, args: tuple[Any, ...], kwargs: dict[str, Any], progress: Progress = unseen) -> Launch:
        source = self._source
        trips = Trips(max(self._options.max_instructions, MAX_TRIPS))
        watched = tuple(lines for watch in DEFAULTS.watches for lines in watch._lines)
        state = LaunchState(self._constants(), self._variables, trips, self._uses_mutexes, watched, self._translations)
        arguments = Arguments(self.__name__, self.__signature__, (args, kwargs), self._wrap)
        given = bound_arguments(source.name, self.__signature__, list(arguments.args), arguments.kwargs)
        annotations = {name: source.annotation(name, state.scope(source).constants) for name in given}
        options = with_kinds(self._options, state.sections(source))
        if self._writes_in_place:
            options = within_limits(options, self._stream, takes_all=self._chosen is None)

        def parameters() -> dict[str, Any]:
            return {name: parameter(name, annotations[name], value) for name, value in given.items()}

        plan = cache(lambda: planned(state, self._pipeline, parameters()))

        def body(common: Common, number: int) -> None:
            if not (watched or state.debugging_calls):  # a bar would write over what those show
                progress("recording core", number + 1, len(common.recorder.core_ids))
            values, core = parameters(), Core(common, number, state, source.start)
            if not number:
                common.recorder.probes.has_watches, common.recorder.probes.witness = True, running_functions
                for line, name in state.debugging_calls.items():
                    core.warn("constraint", left_in(name), line)
            is_plain = self._pipeline is None
            running = KernelInterpreter(source, core) if is_plain else PipelinedInterpreter(source, core, plan())
            if running.run(values) is not None:
                raise PtoError(f"{source.name} returns a value, but a kernel gives results only by storing them")

        record = partial(Launch.record, self.__name__, body, arguments, options, "pypto")
        return self._reused_or(record, arguments, options, OuterValues(state, parameters))

    def _launch_in_place(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Returns the tensors written, too. For JAX arrays, which cannot change, that is the only way to get them."""
        try:
            self._constants()  # a missing key, which callers catch as a ValueError, comes before bad arguments
            given = bound_arguments(self.__name__, self.__signature__, list(args), kwargs)
            arguments, hosts = share_memory(given)
            results = self._results(arguments, hosts)
        except PtoError as error:
            raise error._at(calling_line()) from None
        for name in results.keys() & hosts.keys():
            if not hosts[name].flags.writeable:
                raise PtoError(f"the kernel writes {name}, which is read-only", calling_line())
        for name in results.keys() & hosts.keys():
            np.copyto(hosts[name], results[name])
        return {name: given[name] if name in hosts else value for name, value in results.items()}

    def _results(self, arguments: dict[str, Any], hosts: Container[str]) -> dict[str, Any]:
        with (
            shown_on(DEFAULTS.terminal, self.__name__) as progress,
            reporting(partial(progress, "running instruction")),
        ):
            launch, values = observed(partial(self._launch, (), arguments, progress))
        warn_of_strays(launch.trace)
        return {name: to_numpy(x) if name in hosts else launch.presented(name, x) for name, x in values.items()}


def jit(
    target: Any = None,
    *,
    arch: str | None = None,
    auto_mutex: bool = True,
    tiling_key: Any = None,
    datatype: Any = None,
    **options: Any,
) -> Any:
    """Make a kernel of a function's source. Used as `@pl.jit` or `@pl.jit(...)`."""
    if target is None:
        return partial(jit, arch=arch, auto_mutex=auto_mutex, tiling_key=tiling_key, datatype=datatype, **options)
    variables = (
        target._variables if isinstance(target, PyptoKernel) else Variables(Source(target, surroundings(target)))
    )
    source = variables.kernel
    if not (parameters := tuple(inspect.signature(source.function).parameters)):
        return target  # as with the vendor, it stays a Python function
    if arch not in _ARCHITECTURES:
        raise PtoError(f"pl.jit(arch={arch!r}) is not supported; choose 'a5' or 'a3'", source.start)
    pipeline = options.pop("pipeline", None)
    stated = [(name, value) for name, value in options.items() if name not in _WITHOUT_EFFECT and value is not None]
    refused = [name for name, value in stated if (name, value) not in _USUAL]
    kernel = PyptoKernel(variables, Keys(tiling_key, datatype, parameters), auto_mutex, refused, pipeline)
    kernel._options = kernel.on(DEFAULTS.target or _ARCHITECTURES[arch], max_instructions=MAX_INSTRUCTIONS)._options
    return kernel


def vector_function(function: Any = None, *, mode: str | None = None, max_threads: int | None = None) -> Any:
    """Mark a function whose body works on registers, through `vf`; in mode "simd_tile" on tiles; or "simt"."""
    if function is None:
        return partial(vector_function, mode=mode, max_threads=max_threads)
    if mode == "simt":
        return launching.function(function, max_threads=max_threads)
    if mode not in (None, "simd", "simd_tile") or max_threads is not None:
        return Unsupported(f"{function.__name__}, a vector function with mode={mode!r} and max_threads={max_threads},")
    return function if mode == "simd_tile" else VectorFunction(function, surroundings(function))
