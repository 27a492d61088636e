"""One call of a kernel: record it, then run the trace on an engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import jax
import numpy as np

from ptojax.builder.core import Common
from ptojax.engine import graph
from ptojax.engine.step import Machine
from ptojax.engine.step.memory import with_data
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import Memory
from ptojax.isa.steps import Mode
from ptojax.launch.arguments import Arguments
from ptojax.launch.reader import Reader, Reads, stored_by
from ptojax.launch.sharing import warn_of_lost_gradients
from ptojax.numerics.host import in_form_of, is_traced
from ptojax.numerics.settings import usual_settings
from ptojax.targets import DEFAULT, Target
from ptojax.trace.blame import blaming_user
from ptojax.trace.cores import CoreKind, core_ids_of
from ptojax.trace.recorder import Recorder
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


class Recorded(NamedTuple):
    """What recording a launch gave. It holds none of the arguments' data."""

    trace: Trace
    reads: Reads
    made: dict[Memory, Any]
    """The tensors that the kernel added to its arguments, to hold results."""


class Launch:
    def __init__(self, recorded: Recorded, arguments: Arguments, options: Options) -> None:
        self.recorded, self.trace = recorded, recorded.trace
        self._tensors, self._detached, self._options = arguments.tensors | recorded.made, arguments.detached, options
        self._mode = Mode(options.target, options.flush)

    @classmethod
    def record(cls, name: str, body: Callable[[Common, int], None], arguments: Arguments, options: Options) -> Self:
        """`body` runs the program of the core with that number, on a `CoreBuilder`."""
        given, reader = set(arguments.tensors), reader_of(arguments.tensors, options)
        core_ids, is_serial = core_ids_of(options.cores, options.is_mixed), options.is_synchronised_by_toolchain
        recorder = Recorder(options.target, core_ids, options.max_instructions, reader.read, is_serial)
        common = Common(recorder, options.is_strict, options.core_kind)
        excuses_placing = options.excuses_placing or not options.is_strict
        trace = replace(
            recorder.record(name, blaming_user()(partial(body, common)), not excuses_placing),
            parameters=arguments.parameters,
            flushes_subnormals=options.flush,
            core_kind=options.core_kind,
            is_synchronised_by_toolchain=is_serial,
            is_assembled=options.is_assembled,
            excuses_placing=excuses_placing,
        )
        trace = lower_trace(trace) if options.lowered and not trace.first_error else trace
        made = {memory: tensor for memory, tensor in arguments.tensors.items() if memory not in given}
        return cls(Recorded(trace, reader.reads, made), arguments, options)

    def run(self) -> dict[str, Any]:
        warn_of_lost_gradients(self._detached)
        return {name: self.presented(name, value) for name, value in self.results().items()}

    @usual_settings()
    def presented(self, name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.itemsize < 8:
            return jax.device_put(value)  # the step engine's own bytes, which JAX may keep
        return in_form_of(next(given for memory, given in self._tensors.items() if memory.owner == name), value)

    @usual_settings()
    def results(self) -> dict[str, Any]:
        """The tensors written, in whatever form the engine gives them."""
        instrs = self.trace.runnable().instrs
        for memory, tensor in self._tensors.items():
            with_data(memory, tensor)
        rows = instrs.distinct_rows()
        stored = stored_by(rows)
        results = [memory for memory in self._tensors if memory in stored]
        traced = is_traced(list(self._tensors.values())) or has_traced_scalars(rows)
        values: Sequence[Any]
        if self._options.engine == "graph" or (traced and self._options.engine == "auto"):
            values = graph.run(instrs, self._tensors, results, self._mode, traced and self._options.specialise)
        else:
            refusal = "the step engine cannot run under jit, vmap or grad; use engine='auto' or 'graph'"
            machine = Machine(self._tensors, self._mode, refusal)
            machine.run(instrs, is_last=True, blocks=[core.block for core in self.trace.core_ids])
            values = [machine.tensor(memory) for memory in results]
        return {str(memory.owner): value for memory, value in zip(results, values, strict=True)}


def has_traced_scalars(rows: Sequence[Row]) -> bool:
    operands = (x for row in rows for given in row.operands for x in (given if type(given) is tuple else [given]))
    return is_traced([operand.value for operand in operands if type(operand) is Scalar])


def reader_of(tensors: Mapping[Memory, Any], options: Options) -> Reader:
    return Reader(tensors, Mode(options.target, options.flush), options.lowered)
