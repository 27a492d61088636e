"""Runs a user's sweep. Inputs, kernel and reference are separate stages, so that variants share what they can."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from math import prod
from statistics import fmean
from typing import Any

import jax
import numpy as np
from jax import ShapeDtypeStruct
from numpy.typing import NDArray

from ptojax.errors import PtoError, listing
from ptojax.isa.regions import ceil_div
from ptojax.launch.kernel import Kernel
from ptojax.launch.sharing import from_torch
from ptojax.numerics.bits import poisoned
from ptojax.numerics.host import ARRAY_TYPES
from ptojax.sweep.base.arrays import Arrays, Shape, Words, as_words, host_arguments, traced_arguments, written_by
from ptojax.sweep.base.origins import Origin, origin_in, users_code
from ptojax.sweep.base.subject import Job, RunConfig, Subject, Variant, setting_text
from ptojax.sweep.base.tally import Tally, count, digest_of
from ptojax.sweep.declaring.batch import Batch
from ptojax.sweep.declaring.declaration import Declaration
from ptojax.sweep.declaring.distributions import Drawn, OnDevice
from ptojax.sweep.declaring.expectation import Expectation, matched_results
from ptojax.sweep.declaring.interop import names_taken, on_arrays, parameters_from
from ptojax.sweep.declaring.tensors import Input, Output
from ptojax.targets import Target

# In the time that the step engine takes for one instruction: compiling a launch, and handing it one instruction.
_COMPILING, _HANDING_OVER = 1000, 3
_SAMPLE = 8
"""So many variants are recorded, to see whether their instructions differ."""
_KEPT = 64
"""So many variants are kept with their compiled code, and so many kernels and references that they share."""


class UserSubject(Subject):
    def __init__(self, sweep: Declaration, origin: Origin | None = None, targets: Sequence[Target] = ()) -> None:
        self.origin = origin or origin_in(sweep._module, lambda value: value is sweep)
        self.name = sweep._name or (self.origin.name if self.origin else setting_text(sweep._kernel))
        self.sweep, self.axes, self.cases = sweep, sweep._axes, sweep._cases
        self.chosen_targets = targets
        self.texts = {axis: _told_apart(list(map(setting_text, values))) for axis, values in self.axes.items()}
        self._variant = lru_cache(maxsize=_KEPT)(lambda number: UserVariant(self, number))
        self._slot = lru_cache(maxsize=_KEPT)(lambda key: list[Any]())
        self._engines: dict[tuple[int, int], str] = {}

    def refuse_if_vacuous(self) -> None:
        sweep, variant = self.sweep, self.variant(0)
        functions = (x for x in (sweep._kernel, sweep._arguments, sweep._reference) if callable(x))
        taken = {name for x in functions if not isinstance(x, Kernel) for name in names_taken(x, self.axes)}
        taken |= {name for kernel in variant.kernels for name in variant.taken_by(kernel)}
        if unused := [axis for axis in self.axes if axis not in taken]:
            fault = f"no kernel or function has a parameter for the axis {listing(unused)}"
            raise PtoError(f"in sweep {self.name}, {fault}")
        if isinstance(sweep._reference, Target) and variant.configs == [RunConfig(sweep._reference, False)]:
            raise PtoError(f"sweep {self.name} would compare its kernel on {sweep._reference} with itself")

    def variant(self, number: int) -> "UserVariant":
        return self._variant(number)

    def made(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """One for all the variants that have this key, for as long as it is among those last asked for."""
        slot = self._slot(key)
        if not slot:
            slot.append(make())
        return slot[0]

    def engine(self, job: Job, variant: "UserVariant") -> str:
        """The quicker one, which does not depend on how the job is shared out."""
        if (chosen := variant.kernel._options.engine) != "auto":
            return chosen
        alike = self._groups[variant.tensors]

        def choose() -> str:
            sample = alike[:: ceil_div(len(alike), _SAMPLE)]
            lengths = [self.variant(number).instructions_if_traced() for number in sample]
            graphs = len(set(lengths)) if 2 * len(set(lengths)) <= len(sample) else len(alike)
            cases = len(job.cases) * len(alike) / self.variants
            saving = (cases - _HANDING_OVER * len(alike)) * fmean(lengths) - _COMPILING * graphs
            return "graph" if all(lengths) and saving > 0 else "step"

        if len(job.cases) <= _HANDING_OVER * self.variants:
            return "step"
        key = alike[0], len(job.cases)
        return self._engines.get(key) or self._engines.setdefault(key, choose())

    def is_specialised(self, variant: "UserVariant") -> bool:
        return len(self._groups[variant.tensors]) == 1

    @cached_property
    def _groups(self) -> dict[Hashable, list[int]]:
        """The variants that have each set of tensors' shapes and types."""
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for number in range(self.variants):
            groups[UserVariant(self, number).tensors].append(number)
        return dict(groups)


def _told_apart(texts: list[str]) -> list[str]:
    repeats = Counter(texts)
    return [text if repeats[text] == 1 else f"{text} #{position}" for position, text in enumerate(texts, 1)]


class UserVariant(Variant):
    def __init__(self, subject: UserSubject, number: int) -> None:
        sweep, positions = subject.sweep, subject.positions(number)
        self._subject, self._positions, self.number, self.comparison = subject, positions, number, sweep._comparison
        self._values = {axis: subject.axes[axis][position] for axis, position in positions.items()}
        self.settings = {axis: subject.texts[axis][position] for axis, position in positions.items()}
        with self._blaming():
            self.kernel = self._resolved("kernel", sweep._kernel, Kernel)
            given = self._resolved("arguments", sweep._arguments, Mapping)
            declared = {name: _checked(name, x) for name, x in given.items()}
        self._declared, self._batches = declared, dict[Hashable, Batch]()
        self._inputs = {name: x for name, x in declared.items() if isinstance(x, Input)}
        self._outputs = {name: x for name, x in declared.items() if isinstance(x, Output)}
        shaped = {name: ShapeDtypeStruct(x.shape, x.dtype) for name, x in (self._inputs | self._outputs).items()}
        self._offered = self._values | declared | shaped
        self.arguments = self.taken_by(self.kernel, declared)

        tensors = {name: x for name, x in self._offered.items() if name in self._outputs or _is_tensor(x)}
        self._expectation = Expectation(tensors, self._outputs)
        self.tensors = tuple((name, x.shape, x.dtype) for name, x in (tensors | shaped).items())
        self.valid, self.lanes = self._expectation.valid, max([1, *(prod(x.shape) for x in shaped.values())])

        own, reference = self.kernel._options, sweep._reference
        forms = (False, True) if sweep._lowered else (own.lowered,)
        targets = subject.chosen_targets or sweep._targets or [own.target]
        self.configs = [RunConfig(target, form) for target in targets for form in forms]
        if isinstance(reference, Target):
            reference = RunConfig(reference, False).apply(self.kernel, "auto")
        self.reference_kernel = reference if isinstance(reference, Kernel) else None
        self.kernels = list(filter(None, (self.kernel, self.reference_kernel)))

    def run(self, job: Job, cases: range, size: int) -> Tally:
        run_chunk = self._on_graph if self._subject.engine(job, self) == "graph" else self._on_step
        with self._blaming():
            inputs = self._draw(job.seed, cases)
        expected, results = run_chunk(cases, inputs, size)
        tally = count(cases, self.comparison, expected, results, self.valid)
        return tally if job.task == "compare" else replace(tally, digest=self._digest(cases, inputs, expected))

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

    def result(self, inputs: Arrays, config: RunConfig, engine: str) -> Arrays:
        """An input that the kernel leaves alone may be expected to change."""
        with users_code():
            return inputs | super().result(inputs, config, engine)

    def inputs_at_lane(self, inputs: Arrays, output: str, lane: Shape) -> dict[str, Any]:
        shapes = (), getattr(self._offered.get(output), "shape", ())
        return {name: array[lane[: array.ndim]] for name, array in inputs.items() if array.shape in shapes}

    def simplest(self, name: str) -> NDArray[Any]:
        return self._inputs[name]._distribution.simplest()

    def domain(self, name: str) -> Hashable:
        distribution = self._inputs[name]._distribution if name in self._inputs else None
        return distribution if isinstance(distribution, OnDevice) else (self.number, name)

    def instructions_if_traced(self) -> int:
        """0 if a kernel steers by its data, which only the step engine can run."""
        lengths = []

        def record(words: dict[str, Words]) -> None:
            for kernel in filter(None, (self.configs[0].apply(self.kernel, "graph"), self.reference_kernel)):
                lengths.append(len(kernel.trace(**traced_arguments(self.taken_by(kernel), words)).instrs))

        with suppress(Exception):  # if that is not the reason, the step engine meets the same error
            jax.eval_shape(record, {name: as_words(np.zeros(x.shape, x.dtype)) for name, x in self._inputs.items()})
            return lengths[0]
        return 0

    def _resolved(self, what: str, given: Any, kind: type) -> Any:
        """`given`, or what it makes of the axes."""
        if isinstance(given, kind):
            return given
        hint = " (a kernel needs @ptojax.kernel)" if kind is Kernel else ""
        taken = parameters_from(f"the function for the {what}{hint}", given, self._values)
        key = what, *(self._positions[axis] for axis in taken)
        made = self._subject.made(key, lambda: given(**taken)) if kind is Kernel else given(**taken)
        if not isinstance(made, kind):
            raise PtoError(f"the function for the {what} must return a {'Kernel' if hint else 'dict'}, not {made!r}")
        return made

    def taken_by(self, kernel: Kernel, declared: Iterable[str] = ()) -> dict[str, Any]:
        """What it has parameters for, and all that is `declared`, but for results of assembly that are no parameter."""
        names = {*names_taken(kernel, self._offered), *getattr(kernel, "_aliases", ())}
        names |= {name for name in declared if name not in self._outputs}
        return {name: given for name, given in self._offered.items() if name in names}

    def _draw(self, seed: int, cases: Sequence[int]) -> Arrays:
        inputs = enumerate(self._inputs.items())
        return {name: x._distribution.draw(seed, cases, operand, x.shape) for operand, (name, x) in inputs}

    def _on_step(self, cases: range, inputs: Arrays, size: int) -> tuple[Arrays, list[Arrays]]:
        def run_case(inputs: Arrays) -> list[Arrays]:
            results, expected = [self.result(inputs, config, "step") for config in self.configs], self._expected(inputs)
            return [expected, *(matched_results(expected, result) for result in results)]

        expected, *results = self._one_by_one(run_case, cases, inputs)
        return expected, results

    def _on_graph(self, cases: range, inputs: Arrays, size: int) -> tuple[Arrays, list[Arrays]]:
        with self._blaming():
            written = [self._batch(x, x.apply(self.kernel, "graph"), inputs, size) for x in self.configs]
            if self.reference_kernel:
                theirs = self._batch(None, self.reference_kernel.on(engine="graph"), inputs, size)
                expected = self._expectation.of_kernel(theirs, (size,))
        if not self.reference_kernel:
            expected = self._expected_of_each(cases, inputs)
        with self._blaming():
            return expected, [matched_results(expected, inputs | self.compared(x, (size,)), (size,)) for x in written]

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

    def _batch(self, config: RunConfig | None, kernel: Kernel, inputs: Arrays, size: int) -> Arrays:
        """The reference kernel has no `config`."""
        arguments = self.arguments if config else self.taken_by(kernel)
        is_specialised = self._subject.is_specialised(self)
        batch = self._batches.get((config, size)) or Batch(kernel, arguments, size, is_specialised, self.tensors)
        return (self._batches.setdefault((config, size), batch) if is_specialised else batch)(inputs)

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

    @contextmanager
    def _blaming(self, case: int | None = None) -> Iterator[None]:
        try:
            with users_code():
                yield
        except PtoError as error:
            settings = (f"{axis}={value}" for axis, value in self.settings.items())
            where = ", ".join([self._subject.name, *([] if case is None else [f"case {case}"]), *settings])
            raise PtoError(f"{error._message} (in sweep {where})", *error._sources) from error.__cause__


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
