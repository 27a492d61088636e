"""One call of a kernel: record it, then run the trace on an engine."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias

import jax
import numpy as np

from ptojax.builder.core import Common
from ptojax.engine import graph
from ptojax.engine.step import Machine
from ptojax.engine.step.memory import with_data
from ptojax.errors import PtoError, SourceLine
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import Memory
from ptojax.isa.steps import Mode
from ptojax.launch.arguments import Arguments
from ptojax.launch.reader import Reader, Reads, stored_by
from ptojax.launch.sharing import warn_of_lost_gradients
from ptojax.numerics.host import in_form_of, is_traced
from ptojax.numerics.settings import usual_settings
from ptojax.numerics.unwritten import Unwritten
from ptojax.targets import DEFAULT, Target
from ptojax.trace.blame import blaming_user
from ptojax.trace.cores import CoreKind, core_ids_of
from ptojax.trace.probes import Probes
from ptojax.trace.recorder import Recorder
from ptojax.trace.recording import Language
from ptojax.trace.table import Row
from ptojax.trace.trace import Trace
from ptojax_lowering import lower_trace

Engine: TypeAlias = Literal["auto", "graph", "step"]


class Options(NamedTuple):
    target: Target = DEFAULT
    cores: int = 1
    engine: Engine = "auto"
    lowered: bool = False
    flush: bool = False
    max_instructions: int = 1_000_000
    is_mixed: bool = False
    """Each of the `cores` is a block of a cube and two vector cores."""
    core_kind: CoreKind | None = None
    is_strict: bool = True
    is_synchronised_by_toolchain: bool = False
    is_assembled: bool = False
    excuses_placing: bool = False
    """It places tiles as a launch that is not strict does, even if it is."""
    specialise: bool = True
    """False leaves valid sizes to run time under `vmap` too, so that a sweep's valid shapes share compiled code."""
    unwritten: Unwritten = "poison"
    allows_overread: bool = False

    @property
    def mode(self) -> Mode:
        return Mode(self.target, self.flush, self.unwritten)


class Recorded(NamedTuple):
    """What recording a launch gave. It holds none of the arguments' data."""

    trace: Trace
    reads: Reads
    made: dict[Memory, Any]
    """The tensors that the kernel added to its arguments, to hold results."""
    probes: Probes
    is_whole: bool
    """It has every block, in order, and keeps to `max_instructions`."""


class Chooser(Protocol):
    """Decides which blocks a recording has, while it goes on."""

    is_whole: bool

    def blocks(self, recorder: Recorder, reads: Reads) -> Iterable[int]: ...


_CHOOSER: ContextVar[Chooser | None] = ContextVar("chooser", default=None)


@contextmanager
def choosing_blocks(chooser: Chooser | None) -> Iterator[None]:
    token = _CHOOSER.set(chooser)
    try:
        yield
    finally:
        _CHOOSER.reset(token)


class Scene(NamedTuple):
    """All that it takes to run a launch as far as a probe, even if its recording has failed."""

    probes: Probes
    tensors: Mapping[Memory, Any]
    mode: Mode

    @property
    def has_data(self) -> bool:
        tensors = list(self.tensors.values())
        is_abstract = any(isinstance(x, jax.ShapeDtypeStruct) for x in tensors)
        return not (is_abstract or is_traced(tensors) or has_traced_scalars(self.probes.instrs.table.rows))

    def machine(self) -> Machine:
        refusal = "the step engine cannot run under jit, vmap or grad; use engine='auto' or 'graph'"
        return Machine(self.tensors, self.mode, refusal)


_SCENES: ContextVar[list[Scene]] = ContextVar("scenes")


@contextmanager
def scenes() -> Iterator[list[Scene]]:
    """Those of the recordings that begin meanwhile."""
    token = _SCENES.set([])
    try:
        yield _SCENES.get()
    finally:
        _SCENES.reset(token)


class Launch:
    def __init__(self, recorded: Recorded, arguments: Arguments, options: Options) -> None:
        self.recorded, self.trace = recorded, recorded.trace
        self._tensors, self._detached, self._options = arguments.tensors | recorded.made, arguments.detached, options
        self._mode = options.mode
        self.scene = Scene(recorded.probes, self._tensors, self._mode)

    @classmethod
    def record(
        cls,
        name: str,
        body: Callable[[Common, int], None],
        arguments: Arguments,
        options: Options,
        language: Language = "python",
        nesting: Mapping[SourceLine, tuple[int, ...]] | None = None,
    ) -> Self:
        """`body` runs the program of the core with that number, on a `CoreBuilder`. `nesting` is as a trace has it."""
        given, reader = set(arguments.tensors), reader_of(arguments.tensors, options)
        core_ids, is_serial = core_ids_of(options.cores, options.is_mixed), options.is_synchronised_by_toolchain
        recorder = Recorder(options.target, core_ids, options.max_instructions, reader.read, is_serial)
        common = Common(recorder, options.is_strict, options.core_kind, options.allows_overread, reader.constants)
        _SCENES.get([]).append(Scene(recorder.probes, arguments.tensors, options.mode))
        excuses_placing = options.excuses_placing or not options.is_strict
        chooser = _CHOOSER.get()
        with choosing_blocks(None):  # the kernel's own code may launch another
            blocks = chooser.blocks(recorder, reader.reads) if chooser else None
            trace = recorder.record(name, blaming_user()(partial(body, common)), not excuses_placing, blocks)
        trace = replace(
            trace,
            parameters=arguments.parameters,
            flushes_subnormals=options.flush,
            core_kind=options.core_kind,
            is_synchronised_by_toolchain=is_serial,
            nesting=nesting or {},
            is_assembled=options.is_assembled,
            excuses_placing=excuses_placing,
            language=language,
        )
        trace = lower_trace(trace) if options.lowered and not trace.first_error else trace
        made = {memory: tensor for memory, tensor in arguments.tensors.items() if memory not in given}
        probes = recorder.probes if recorder.probes.listed else replace(recorder.probes, instrs=trace.instrs)
        return cls(Recorded(trace, reader.reads, made, probes, not chooser or chooser.is_whole), arguments, options)

    @property
    def runs_as_recorded(self) -> bool:
        """Whether, given data, the step engine runs the very instructions to which the probes refer."""
        return self._options.engine != "graph" and self.scene.probes.instrs is self.trace.instrs

    def run(self, results: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The tensors written, as users get them."""
        warn_of_lost_gradients(self._detached)
        results = self.results() if results is None else results
        return {name: self.presented(name, value) for name, value in results.items()}

    @usual_settings()
    def presented(self, name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.itemsize < 8:
            return jax.device_put(value)  # the step engine's own bytes, which JAX may keep
        return in_form_of(next(given for memory, given in self._tensors.items() if memory.owner == name), value)

    @usual_settings()
    def results(self, begin: Callable[[Machine], int] | None = None) -> dict[str, Any]:
        """The tensors written, in whatever form the engine gives them. `begin` runs so many instructions itself."""
        instrs = self.trace.runnable().instrs
        for memory, tensor in self._tensors.items():
            with_data(memory, tensor)
        rows = instrs.distinct_rows()
        stored = stored_by(rows)
        results = [memory for memory in self._tensors if memory in stored]
        traced = is_traced(list(self._tensors.values())) or has_traced_scalars(rows)
        values: Sequence[Any]
        if self._options.engine == "graph" or (traced and self._options.engine == "auto"):
            if (holds := self._options.unwritten) != "poison":
                raise PtoError(f"unwritten={holds!r} needs the step engine, which cannot run under jit, vmap or grad")
            values = graph.run(instrs, self._tensors, results, self._mode, traced and self._options.specialise)
        else:
            machine = self.scene.machine()
            rest = instrs[begin(machine) :] if begin else instrs
            machine.run(rest, is_last=True, blocks=[core.block for core in self.trace.core_ids])
            values = [machine.tensor(memory) for memory in results]
        return {str(memory.owner): value for memory, value in zip(results, values, strict=True)}


def has_traced_scalars(rows: Sequence[Row]) -> bool:
    operands = (x for row in rows for given in row.operands for x in (given if type(given) is tuple else [given]))
    return is_traced([operand.value for operand in operands if type(operand) is Scalar])


def reader_of(tensors: Mapping[Memory, Any], options: Options) -> Reader:
    return Reader(tensors, options.mode, options.lowered)
