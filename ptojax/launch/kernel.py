"""The object that every front end gives its users."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from copy import copy
from functools import partial
from typing import Any, Literal, Self, get_args

from ptojax.advice.items import Advice
from ptojax.builder.core import CURRENT, Common, CoreBuilder, naming
from ptojax.check import findings
from ptojax.check.acceptance import judged
from ptojax.cost.chips import Chip, ChipLike
from ptojax.cost.grids import takes_any_name
from ptojax.cost.launch import KernelEstimate
from ptojax.cost.tilings import Assessment
from ptojax.cost.traffic import CACHES, Cache
from ptojax.errors import Finding, PtoError, listing
from ptojax.isa.operands import Window
from ptojax.launch.advising import advised
from ptojax.launch.arguments import Arguments
from ptojax.launch.assessing import assess
from ptojax.launch.constants import Module
from ptojax.launch.defaults import DEFAULTS
from ptojax.launch.frames import hiding_our_frames
from ptojax.launch.launch import Engine, Launch, Options
from ptojax.launch.observing import observed
from ptojax.launch.reuse import Surroundings, Traces
from ptojax.launch.sampling import estimate
from ptojax.launch.silence import Vouched
from ptojax.numerics.host import as_choice, flushes, integer_between
from ptojax.numerics.unwritten import Unwritten
from ptojax.targets import TargetName, find_target
from ptojax.trace.blame import calling_line
from ptojax.trace.cores import CoreKind
from ptojax.trace.trace import Trace

MAX_CORES = 65535
_UNCHANGED: Any = object()


class Kernel:
    """A tile program. Calling it returns the tensors that it wrote, by parameter name; its arguments stay as they were.

    It is an ordinary function to `jax.jit`, `jax.vmap` and `jax.grad`. Make one with `@ptojax.kernel`.
    """

    _is_strict_by_default = True
    _reuses = False
    _set_constants = frozenset[str]()
    """Those of its source that have been given other values."""
    _sampler: Callable[["Kernel", Mapping[str, Any], Chip, Cache], KernelEstimate | None] | None = None
    """For a kernel whose loops are known, it prices launches of which even one core is too long to record."""

    def __init__(self, _function: Callable[..., object], _wrap: Callable[[Window], Any]) -> None:
        self._function, self._wrap = _function, _wrap
        self._options = usual_options(is_strict=self._is_strict_by_default)
        self._traces = Traces()
        self.__name__: str = getattr(_function, "__name__", "kernel")
        self.__doc__ = _function.__doc__
        self.__signature__ = inspect.signature(_function)

    def on(
        self,
        target: TargetName = _UNCHANGED,
        cores: int = _UNCHANGED,
        engine: Engine = _UNCHANGED,
        lowered: bool = _UNCHANGED,
        subnormals: Literal["keep", "flush"] = _UNCHANGED,
        *,
        max_instructions: int = _UNCHANGED,
        strict: bool = _UNCHANGED,
        reuse: bool = _UNCHANGED,
        unwritten: Unwritten = _UNCHANGED,
        allow_overread: bool = _UNCHANGED,
    ) -> Self:
        """This kernel with other settings. Those not given stay as they are.

        target: "a5" (the default), "a2a3" or "cpu_sim".
        cores: how many cores run it; 1 by default.
        engine: "graph" compiles the whole launch, "step" runs it instruction by instruction, and "auto" (the default)
            takes the graph engine only under a JAX transformation.
        lowered: run what the target really executes in place of each instruction.
        subnormals: "keep" (the default), or "flush" subnormal operands and results to zero.
        max_instructions: stop a launch that issues more than this, a million by default.
        strict: refuse what the vendor's debug build would, or warn and go on as a chip does. Python kernels are strict
            by default, and those of the other languages are not.
        reuse: let a launch with like arguments take the trace of an earlier one. For Python and C++ it is off by
            default, as it is your word that the kernel's code depends on nothing but its arguments.
        unwritten: what on-chip memory holds until it is written: "poison" (all ones, the default), "zeros" or "random".
        allow_overread: let a load leave the end of its tensor. The excess counts as unwritten.
        """
        settings: dict[str, tuple[Any, Callable[[Any], Any]]] = {
            "target": (target, find_target),
            "cores": (cores, lambda given: integer_between("cores", given, 1, MAX_CORES)),
            "engine": (engine, lambda given: as_choice("engine", given, "auto", "graph", "step")),
            "lowered": (lowered, lambda given: as_choice("lowered", given, True, False)),
            "flush": (subnormals, flushes),
            "max_instructions": (max_instructions, lambda given: integer_between("max_instructions", given, 1, 2**63)),
            "is_strict": (strict, lambda given: as_choice("strict", given, True, False)),
            "unwritten": (unwritten, lambda given: as_choice("unwritten", given, *get_args(Unwritten))),
            "allows_overread": (allow_overread, lambda given: as_choice("allow_overread", given, True, False)),
        }
        configured = self._copy()
        changes = {name: check(given) for name, (given, check) in settings.items() if given is not _UNCHANGED}
        configured._options = self._options._replace(**changes)
        if reuse is not _UNCHANGED:
            configured._reuses = as_choice("reuse", reuse, True, False)
        return configured

    @hiding_our_frames
    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        launch, results = observed(partial(self._launch, args, kwargs))
        return launch.run(results)

    @hiding_our_frames
    def trace(self, /, *args: Any, **kwargs: Any) -> Trace:
        """Record a launch without running it. Tensors may be `jax.ShapeDtypeStruct`s."""
        with naming():
            return self._launch(args, kwargs).trace

    @hiding_our_frames
    def check(self, /, *args: Any, **kwargs: Any) -> list[Finding]:
        """What would go wrong on a chip: races, deadlocks, unwritten memory, overruns and broken rules.

        A comment such as `# ptojax: ignore[race]` on a line of a finding leaves that one out.
        """
        return judged(findings(self.trace(*args, **kwargs))).standing

    @hiding_our_frames
    def cost(self, /, *args: Any, chip: ChipLike = None, **kwargs: Any) -> KernelEstimate:
        """How long this launch takes on `chip`: a name, a calibration file or a `Chip`. It needs no data.

        A launch of more than `max_instructions` is priced from samples, and the estimate then says `is_sampled`.

        cache: "warm" (the default) is a launch repeated on the same buffers, and "cold" one that finds nothing in the
            L2 cache. A kernel's own parameter of that name still takes any other value.
        """
        cache, most = self._popped_cache(kwargs), self._options.max_instructions
        return estimate(self, args, kwargs, chip, cache, whole_up_to=most, every_block_up_to=most)

    @hiding_our_frames
    def advise(self, /, *args: Any, chip: ChipLike = None, **kwargs: Any) -> list[Advice]:
        """The synchronisation to add, remove or narrow, and the tiles to double. What saves most comes first.

        It holds for this launch, and needs no data. `chip` and `cache` are as for `cost`.

        also: other launches for which it must hold too, each as `trace` gives it.
        """
        others = () if "also" in self.__signature__.parameters else kwargs.pop("also", ())
        if not isinstance(others, list | tuple) or not all(isinstance(x, Trace) for x in others):
            raise PtoError("also takes a list of what Kernel.trace gives")
        cache = self._popped_cache(kwargs)
        found = advised([self.on(lowered=False).trace(*args, **kwargs), *others], chip, cache)
        for remark in found.remarks:
            warnings.warn_explicit(remark, RuntimeWarning, *calling_line()[:2])
        return found.advice

    def __repr__(self) -> str:
        return f"<Kernel {self.__name__} on {self._options.target}>"

    def _copy(self) -> Self:
        return copy(self)

    def _popped_cache(self, kwargs: dict[str, Any]) -> Cache:
        given = kwargs.get("cache")
        is_own = "cache" in self.__signature__.parameters and not (isinstance(given, str) and given in CACHES)
        cache: Cache = "warm" if is_own else as_choice("cache", kwargs.pop("cache", "warm"), *CACHES)
        return cache

    def _assessed(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], chip: Chip, cache: Cache, is_whole: bool
    ) -> Assessment:
        """For `cost.rank`, which can import neither launches nor checks."""
        return assess(self, args, kwargs, chip, cache, is_whole)

    def _takes(self, name: str) -> bool:
        return name in self.__signature__.parameters or takes_any_name(self.__signature__.parameters)

    def _with_constants(self, constants: Mapping[str, Any], others: Sequence[str] = ()) -> "Kernel":
        """As if its source gave them these values. An error also lists the `others`, which a subclass sets itself."""
        names = getattr(self._function, "__globals__", {})
        twins = {name: x for name, x in names.items() if isinstance(x, Kernel) and x._function is self._function}
        module = Module(self._function, sorted(twins, key=lambda name: twins[name] is not self))
        if strangers := [name for name in constants if name not in module.constants]:
            known = listing([*self.__signature__.parameters, *others, *module.constants] or ["none"], "and")
            raise PtoError(f"{self.__name__} has no parameter or constant {strangers[0]!r}; it has {known}")
        defined, varied = twins[module.kernel_name], module.kernel_with(constants)._copy()
        chosen: Iterable[tuple[str, Any, Any]] = zip(Options._fields, self._options, defined._options, strict=True)
        varied._options = varied._options._replace(**{name: x for name, x, first in chosen if x != first})
        varied._reuses, varied._set_constants = self._reuses, self._set_constants | frozenset(constants)
        return varied

    def _launch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Launch:
        arguments = Arguments(self.__name__, self.__signature__, (args, kwargs), self._wrap)

        def body(common: Common, number: int) -> None:
            CURRENT.set(CoreBuilder(common, number))
            if self._function(*arguments.args, **arguments.kwargs) is not None:
                raise PtoError(f"{self.__name__} returns a value, but a kernel gives results only by storing them")

        record = partial(Launch.record, self.__name__, body, arguments, self._options)
        return self._reused_or(record, arguments, self._options, Vouched())

    def _reused_or(
        self, record: Callable[[], Launch], arguments: Arguments, options: Options, surroundings: Surroundings
    ) -> Launch:
        if not self._reuses:
            return record()
        with naming():  # for whoever takes the trace later
            return self._traces.launch(record, arguments, options, surroundings)


def usual_options(**others: Any) -> Options:
    """With what has been chosen for the whole process."""
    return Options(unwritten=DEFAULTS.unwritten, allows_overread=DEFAULTS.allows_overread, **others)


def with_kinds(options: Options, kinds: Set[CoreKind]) -> Options:
    """For a kernel whose source says which kinds of core it has code for."""
    return options._replace(is_mixed=len(kinds) > 1, core_kind=min(kinds) if len(kinds) == 1 else None)
