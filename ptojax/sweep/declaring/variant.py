"""A user's sweep at one value of each axis. Inputs, kernel and reference are separate stages, which variants share."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property, partial
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from jax import ShapeDtypeStruct
from numpy.typing import NDArray

from ptojax.errors import PtoError
from ptojax.isa.regions import ceil_div
from ptojax.launch.kernel import Kernel
from ptojax.launch.launch import Engine
from ptojax.launch.sharing import from_torch
from ptojax.numerics.bits import poisoned
from ptojax.numerics.host import ARRAY_TYPES
from ptojax.sweep.base.arrays import Arrays, Shape, host_arguments, written_by
from ptojax.sweep.base.counting import count
from ptojax.sweep.base.faults import faults_of
from ptojax.sweep.base.origins import users_code
from ptojax.sweep.base.subject import Job, RunConfig, Variant
from ptojax.sweep.base.tally import Tally, digest_of
from ptojax.sweep.declaring.distributions import Drawn, OnDevice
from ptojax.sweep.declaring.engines import Engines, quickest_engine, repays_graph
from ptojax.sweep.declaring.expectation import Expectation, matched_results
from ptojax.sweep.declaring.interop import names_taken, on_arrays, parameters_from
from ptojax.sweep.declaring.tensors import Input, Output
from ptojax.targets import Target

if TYPE_CHECKING:
    from ptojax.sweep.declaring.subject import UserSubject


class UserVariant(Variant):
    def __init__(self, subject: "UserSubject", number: int) -> None:
        sweep, self._subject, self.number, self.comparison = subject.sweep, subject, number, subject.comparison
        self.settings = subject.settings_of(number)
        with self._blaming():
            self.kernel, given = subject.kernel_at(number), subject.arguments_at(number)
            self._declared = declared = {name: _checked(name, x) for name, x in given.items()}
        self._inputs = {name: x for name, x in declared.items() if isinstance(x, Input)}
        self._outputs = {name: x for name, x in declared.items() if isinstance(x, Output)}
        shaped = {name: ShapeDtypeStruct(x.shape, x.dtype) for name, x in (self._inputs | self._outputs).items()}
        self._offered = subject.values(number) | declared | shaped
        self.arguments = self.taken_by(self.kernel, declared)

        tensors = {name: x for name, x in self._offered.items() if name in self._outputs or _is_tensor(x)}
        self._expectation = Expectation(tensors, self._outputs)
        self.tensors = tuple((name, x.shape, x.dtype) for name, x in (tensors | shaped).items())
        self.valid, self.lanes = self._expectation.valid, max([1, *(prod(x.shape) for x in shaped.values())])

        left_out, reference = subject.skipped.get(number, ()), sweep._reference
        self.configs = [x for x in subject.configs_of(self.kernel) if {None, x.target}.isdisjoint(left_out)]
        if isinstance(reference, Target):
            reference = RunConfig(reference, False).apply(self.kernel, "auto")
        self.reference_kernel = reference if isinstance(reference, Kernel) else None
        self.kernels = list(filter(None, (self.kernel, self.reference_kernel)))

    def run(self, job: Job, cases: range, size: int) -> Tally:
        try:
            return self._compared_in(self.configs, job, cases, size)
        except PtoError:
            if not (job.keeps_going and self.refusals):
                raise
        tally = Tally(raised={self.number: len(cases)}, errors=faults_of(self.refusals.values(), self.number, cases))
        if self.working_configs:
            return tally + self._compared_in(self.working_configs, job, cases, size)
        return tally if job.task == "compare" else replace(tally, digest=self.digest(job.seed, cases))

    @cached_property
    def refusals(self) -> dict[RunConfig, PtoError]:
        """An error is the same in every case if recording meets it both with data and without."""
        found: dict[RunConfig, PtoError] = {}
        for config in self.configs:
            for engines in filter(None, (self._engines[config], self._engines.get(None))):
                if error := engines.refusal(partial(self.draw, 0, 0)):
                    found.setdefault(config, error)
        return found

    @property
    def is_steered(self) -> bool:
        return not all(self._engines[config].recording for config in self.working_configs)

    def digest(self, seed: int, cases: range) -> int:
        with self._blaming():
            inputs = self._draw(seed, cases)
        return self._digest(cases, inputs, {} if self.reference_kernel else self._expected_of_each(cases, inputs))

    def _digest(self, cases: range, inputs: Arrays, expected: Arrays) -> int:
        """Of what the user's functions give. Other inputs follow from the arguments, and kernels count elsewhere."""
        drawn = {name: x for name, x in inputs.items() if isinstance(self._inputs[name]._distribution, Drawn)}
        return digest_of(cases, drawn, {} if self.reference_kernel else expected)

    def dependencies(self) -> tuple[list[Any], list[Any], tuple[Any, ...]]:
        """Its kernels, the functions behind its inputs and expected results, and a description of its arguments."""
        sweep = self._subject.sweep
        drawing = [x._distribution.function for x in self._inputs.values() if isinstance(x._distribution, Drawn)]
        arguments = tuple((name, _described(x)) for name, x in self._declared.items())
        if self.reference_kernel:
            return [self.kernel, sweep._reference], drawing, arguments
        return [self.kernel], [sweep._reference, sweep._library, *drawing], arguments

    def draw(self, seed: int, case: int) -> Arrays:
        with self._blaming(case):
            return _row(self._draw(seed, [case]), 0)

    def expected(self, inputs: Arrays) -> Arrays:
        with self._blaming():
            return self._expected(inputs)

    def compared(self, written: Arrays, batch: Shape = ()) -> Arrays:
        unwritten = {name: x for name, x in self._outputs.items() if name not in written}
        return written | {name: poisoned((*batch, *x.shape), x.dtype) for name, x in unwritten.items()}

    def launches(self, inputs: Arrays) -> list[tuple[Kernel, dict[str, Any]]]:
        return super().launches(inputs) + ([self._reference_launch(inputs)] if self.reference_kernel else [])

    def result(self, inputs: Arrays, config: RunConfig, engine: Engine) -> Arrays:
        """An input that the kernel leaves alone may be expected to change."""
        with users_code():
            return inputs | super().result(inputs, config, engine)

    def simplest(self, name: str) -> NDArray[Any]:
        return self._inputs[name]._distribution.simplest()

    def domain(self, name: str) -> Hashable:
        distribution = self._inputs[name]._distribution if name in self._inputs else None
        return distribution if isinstance(distribution, OnDevice) else (self.number, name)

    def taken_by(self, kernel: Kernel, declared: Iterable[str] = ()) -> dict[str, Any]:
        """What it has parameters for, and all that is `declared`, but for results of assembly that are no parameter."""
        names = {*names_taken(kernel, self._offered), *getattr(kernel, "_aliases", ())}
        names |= {name for name in declared if name not in self._outputs}
        return {name: given for name, given in self._offered.items() if name in names}

    def _draw(self, seed: int, cases: Sequence[int]) -> Arrays:
        inputs = enumerate(self._inputs.items())
        return {name: x._distribution.draw(seed, cases, operand, x.shape) for operand, (name, x) in inputs}

    @cached_property
    def _engines(self) -> dict[RunConfig | None, Engines]:
        """Under None, those of the reference, if it is a kernel."""
        engines = partial(Engines, inputs=self._inputs, tensors=self.tensors)
        found: dict[RunConfig | None, Engines] = {
            config: engines(config.apply(self.kernel, "auto"), self.arguments) for config in self.configs
        }
        if self.reference_kernel:
            found[None] = engines(self.reference_kernel, self.taken_by(self.reference_kernel))
        return found

    def _compared_in(self, configs: Sequence[RunConfig], job: Job, cases: range, size: int) -> Tally:
        with self._blaming():
            inputs = self._draw(job.seed, cases)
        engine, written = self._at_once(configs, job, inputs, len(cases), size)
        if engine == "step":
            expected, *results = self._one_by_one(partial(self._on_step, configs), cases, inputs)
        else:
            rows = (size if engine == "graph" else len(cases),)
            with self._blaming():
                expected = self._expectation.of_kernel(written.pop(), rows) if self.reference_kernel else {}
            expected = expected or self._expected_of_each(cases, inputs)
            with self._blaming():
                results = [matched_results(expected, inputs | self.compared(x, rows), rows) for x in written]
        if cases[-1] + self._subject.variants not in job.cases:
            for engines in self._engines.values():
                engines.forget_recording()
        tally = count(cases, self.comparison, expected, results, self.valid, self.number)
        digest = 0 if job.task == "compare" else self._digest(cases, inputs, expected)
        return replace(tally, digest=digest, engines=frozenset([engine]))

    def _at_once(
        self, configs: Sequence[RunConfig], job: Job, inputs: Arrays, count: int, size: int
    ) -> tuple[str, list[Arrays]]:
        """The engine, and unless it takes case by case, what each configuration and last a reference kernel wrote."""
        launches = [self._engines[key] for key in (*configs, None) if key in self._engines]
        cases, chosen = ceil_div(len(job.cases), self._subject.variants), self.kernel._options.engine
        if chosen == "auto" and any(x.needs_step_engine for x in launches):
            chosen = "step"
        engine = quickest_engine(launches, cases, size) if chosen == "auto" else chosen
        if engine == "lockstep":
            with suppress(PtoError):  # some case has an index out of range
                return engine, [x.in_lockstep(inputs, count, size) for x in launches]
            engine = "graph" if repays_graph(launches, cases) else "step"
        if engine == "step":
            return engine, []
        is_specialised = chosen == "auto" or self._subject.has_own_tensors(self)
        with self._blaming():
            return engine, [x.on_graph(inputs, size, is_specialised) for x in launches]

    def _on_step(self, configs: Sequence[RunConfig], inputs: Arrays) -> list[Arrays]:
        results, expected = [self.result(inputs, config, "step") for config in configs], self._expected(inputs)
        return [expected, *(matched_results(expected, result) for result in results)]

    def _expected_of_each(self, cases: range, inputs: Arrays) -> Arrays:
        return self._one_by_one(lambda inputs: [self._expected(inputs)], cases, inputs)[0]

    def _one_by_one(self, function: Callable[[Arrays], list[Arrays]], cases: range, inputs: Arrays) -> list[Arrays]:
        given = []
        for row, case in enumerate(cases):
            with self._blaming(case):
                given.append(function(_row(inputs, row)))
                if given[-1][0].keys() != given[0][0].keys():
                    raise PtoError(f"the reference gives other tensors than in case {cases[0]}")
        return [{name: np.stack([x[name] for x in rows]) for name in rows[0]} for rows in zip(*given, strict=True)]

    def _reference_launch(self, inputs: Arrays) -> tuple[Kernel, dict[str, Any]]:
        assert self.reference_kernel
        return self.reference_kernel.on(engine="step"), host_arguments(self.taken_by(self.reference_kernel), inputs)

    def _expected(self, inputs: Arrays) -> Arrays:
        if self.reference_kernel:
            return self._expectation.of_kernel(written_by(*self._reference_launch(inputs)))
        function, names = self._reference
        return self._expectation.of_function(function(**{name: inputs[name] for name in names}))

    @cached_property
    def _reference(self) -> tuple[Callable[..., Any], list[str]]:
        """The function, and the inputs that it takes."""
        sweep = self._subject.sweep
        assert callable(sweep._reference)
        function, offered = sweep._reference, {k: x for k, x in self._offered.items() if k not in self._outputs}
        taken = parameters_from("the reference", function, offered)
        fixed = {name: given for name, given in taken.items() if name not in self._inputs}
        # With the shapes in the key, the code that JAX compiles for them goes when the entry does.
        key = "reference", self.tensors, *((name, _exactly(x) or self.number) for name, x in fixed.items())
        shared = self._subject.made(key, lambda: on_arrays(sweep._library, function, fixed))
        return shared, [name for name in taken if name in self._inputs]

    def _blaming(self, case: int | None = None) -> AbstractContextManager[None]:
        return self._subject.blaming(self.number, case)


def _checked(name: str, given: Any) -> Any:
    if isinstance(given, ShapeDtypeStruct):
        raise PtoError(f"{name} is a ShapeDtypeStruct; make it a ptojax.Input or a ptojax.Output")
    return from_torch(name, given)


def _is_tensor(given: Any) -> bool:
    return isinstance(given, (*ARRAY_TYPES, ShapeDtypeStruct)) and given.shape != ()


def _exactly(given: Any) -> tuple[Any, ...] | None:
    """A key that tells 1 from 1.0 and 0.0 from -0.0, or None if `given` is not that plain."""
    if type(given) is tuple:
        return (tuple, *keys) if all(keys := list(map(_exactly, given))) else None
    if type(given) is float or isinstance(given, np.generic):
        return type(given), np.asarray(given).tobytes()
    is_plain = type(given) in (int, bool, str, type(None)) or isinstance(given, type | np.dtype)
    return (type(given), given) if is_plain else None


def _described(given: Any) -> Any:
    """An argument, without the classes that hold it, which may change from one release to the next."""
    if isinstance(given, Input):
        drawn = given._distribution
        return "input", given.shape, given._type, *((drawn.kind, drawn.table) if isinstance(drawn, OnDevice) else ())
    return ("output", given.shape, given._type, given.valid) if isinstance(given, Output) else given


def _row(arrays: Arrays, row: int) -> Arrays:
    return {name: array[row, ...] for name, array in arrays.items()}
