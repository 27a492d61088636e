"""One call of a kernel: record it, then run the trace on an engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from ptojax.builder.core import Common
from ptojax.engine import graph
from ptojax.engine.step import Machine
from ptojax.errors import PtoError
from ptojax.isa.operands import Scalar, Window
from ptojax.isa.regions import GLOBAL, Memory, Region
from ptojax.isa.steps import Mode
from ptojax.launch.arguments import Arguments
from ptojax.launch.sharing import warn_of_lost_gradients
from ptojax.numerics.host import in_form_of, is_traced
from ptojax.numerics.settings import usual_settings
from ptojax.targets import DEFAULT, Target
from ptojax.trace.blame import STEERED_BY_TRACER, blaming_user
from ptojax.trace.cores import CoreKind, core_ids_of
from ptojax.trace.recorder import Recorder
from ptojax.trace.table import Instrs, Row
from ptojax.trace.trace import Trace
from ptojax_lowering import lower, lower_trace


class Options(NamedTuple):
    target: Target = DEFAULT
    cores: int = 1
    engine: Literal["auto", "graph", "step"] = "auto"
    lowered: bool = False
    flush: bool = False
    max_instructions: int = 1_000_000
    is_mixed: bool = False
    """Each of the `cores` is a block of a cube and two vector cores."""
    core_kind: CoreKind | None = None
    is_strict: bool = True
    is_synchronised_by_toolchain: bool = False
    is_assembled: bool = False
    specialise: bool = True
    """False leaves valid sizes to run time under `vmap` too, so that a sweep's valid shapes share compiled code."""


class Launch:
    def __init__(self, name: str, body: Callable[[Common, int], None], arguments: Arguments, options: Options) -> None:
        """`body` runs the program of the core with that number, on a `CoreBuilder`."""
        self._tensors, self._detached, self._options = arguments.tensors, arguments.detached, options
        self._mode = Mode(options.target, options.flush)
        self._reader = _Reader(self._tensors, self._mode, options.lowered)
        core_ids, is_serial = core_ids_of(options.cores, options.is_mixed), options.is_synchronised_by_toolchain
        recorder = Recorder(options.target, core_ids, options.max_instructions, self._reader.read, is_serial)
        common = Common(recorder, options.is_strict, options.core_kind)
        trace = replace(
            recorder.record(name, blaming_user()(partial(body, common)), options.is_strict),
            parameters=arguments.parameters,
            flushes_subnormals=options.flush,
            core_kind=options.core_kind,
            is_synchronised_by_toolchain=is_serial,
            is_assembled=options.is_assembled,
        )
        self.trace: Trace = lower_trace(trace) if options.lowered and not trace.first_error else trace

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
        _require_data(self._tensors)
        rows = instrs.distinct_rows()
        stored = _stored(rows)
        results = [memory for memory in self._tensors if memory in stored]
        operands = (x for row in rows for given in row.operands for x in (given if type(given) is tuple else [given]))
        scalars = [operand.value for operand in operands if isinstance(operand, Scalar)]
        traced = is_traced(list(self._tensors.values()), scalars)
        values: Sequence[Any]
        if self._options.engine == "graph" or (traced and self._options.engine == "auto"):
            values = graph.run(instrs, self._tensors, results, self._mode, traced and self._options.specialise)
        else:
            refusal = "the step engine cannot run under jit, vmap or grad; use engine='auto' or 'graph'"
            machine = Machine(self._tensors, self._mode, refusal)
            machine.run(instrs, is_last=True)
            values = [machine.tensor(memory) for memory in results]
        return {str(memory.owner): value for memory, value in zip(results, values, strict=True)}


class _Reader:
    """Answers a kernel that reads memory while it is being recorded, running no more of it than it must."""

    def __init__(self, tensors: Mapping[Memory, Any], mode: Mode, is_lowered: bool) -> None:
        self._tensors, self._target, self._is_lowered = tensors, mode.target, is_lowered
        self._machine = Machine(tensors, mode, f"{STEERED_BY_TRACER}, so get_value cannot depend on it")
        self._stored: set[Memory] = set()
        self._scanned = self._executed = 0

    @usual_settings()
    def read(self, issued: Instrs, element: Window) -> Any:
        memory = element.memory
        self._stored |= _stored(issued[self._scanned :].distinct_rows())
        self._scanned = len(issued)
        if memory.space == GLOBAL and memory not in self._stored:
            _require_data({memory: self._tensors[memory]})
        else:
            _require_data(self._tensors)
            try:
                fresh = issued[self._executed :]
                self._machine.run(lower(fresh, self._target) if self._is_lowered else fresh, is_last=False)
            except PtoError as error:
                raise PtoError(error._message) from None  # the line at fault is the one that reads
            self._executed = len(issued)
        value = self._machine.read(
            Region.rows(memory, element.start, element.dtype, element.dtype.size, (1, 1), (1, 1))
        )
        return value[0, 0] if element.dtype.is_float else int(value[0, 0])


def _stored(rows: Sequence[Row]) -> set[Memory]:
    """The tensors that `rows` write."""
    return {
        given.memory
        for row in rows
        for operand, given in zip(row.op.operands, row.operands, strict=True)
        if operand.is_written and isinstance(given, Window)
    }


def _require_data(tensors: Mapping[Memory, Any]) -> None:
    for memory, tensor in tensors.items():
        if isinstance(tensor, jax.ShapeDtypeStruct):
            raise PtoError(f"{memory.owner} is a ShapeDtypeStruct, but its data is needed")
