"""Sweeps derived from the records: each example's kernel against the instruction's pure function.

Both run the same meaning, so these check the engine, the operands' regions and the lowerings, and not the meaning.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from math import prod
from typing import Any

import jax.numpy as jnp
from jax import Array, ShapeDtypeStruct

from ptojax.errors import PtoError, listing
from ptojax.frontends.python import INTRINSICS, GlobalTensor, Tile, kernel
from ptojax.isa.pure import pure_function, pure_signature
from ptojax.isa.record import REQUIRED, Instruction, Operand, Signature, measure
from ptojax.isa.regions import Pair
from ptojax.isa.tile import FORMS, INSTRUCTIONS
from ptojax.kernels import examples
from ptojax.kernels.examples import Example, form_name, signatures_of, tensor_for
from ptojax.kernels.single import TileSpec, WindowSpec, result_name, unpacked
from ptojax.numerics.dtypes import F32, U8, U32, DType
from ptojax.sweep.base.arrays import Words, from_words, to_words
from ptojax.sweep.base.inputs import generate, generate_mostly_tame, indices
from ptojax.sweep.builtin.suite import OUTPUT, FixedSweep
from ptojax.targets import CHIPS, CPU_SIM, Target

NAMES = tuple(name.lower() for name in FORMS)
_CASES, _MOST_AT_ONCE = 1024, 256


def instruction_sweeps(
    pattern: str, target: Target | None, begun: Collection[tuple[str, str]] = ()
) -> list[FixedSweep]:
    """Those that `tadd`, `tadd-i16`, `tdivs.2` or `'tcvt-f32-*'` names: one for each form, signature and target.

    A pattern without types picks a few signatures, and those that are `begun`, by name and target, as well.
    """
    stem, dash, types = pattern.lower().partition("-")
    forms = _forms(stem)
    if target and forms and not any(op.is_on(target) for op in forms):
        raise PtoError(f"{target} does not have {listing(dict.fromkeys(op.name for op in forms))}")
    sweeps, faults = list[FixedSweep](), list[PtoError]()
    for op, where in _runs(forms, target):
        signatures = signatures_of(op, where)
        wanted = [x for x in signatures if fnmatchcase("-".join(map(str, x)), types)] if dash else signatures
        found = {}
        for signature in wanted:
            try:
                found[signature] = examples.example(op, where, signature)
            except PtoError as error:  # a rule may forbid some combinations of the listed types
                faults.append(error)
        if wanted and not found and not dash:
            raise faults[-1]
        kept = [x for x in found if (_name(op, x), where.name) in begun]
        picked = found if dash else dict.fromkeys([*_representatives(list(found)), *kept])
        sweeps += [replace(_sweep(_name(op, x), found[x]), instruction=op.name) for x in picked]
    if faults and not sweeps:
        raise faults[0]
    return sweeps


def current_name(stored: str) -> str:
    """An instruction's only form had no number. It became the first when a later release added another."""
    stem, dash, types = stored.partition("-")
    return f"{stem}.1-{types}" if dash and len(FORMS.get(stem.upper(), ())) > 1 else stored


def similar_names(pattern: str, target: Target | None) -> list[str]:
    """Every signature of the instruction that `pattern` starts with."""
    runs = _runs(_forms(pattern.lower().partition("-")[0]), target)
    return [_name(op, signature) for op, where in runs for signature in signatures_of(op, where)]


def _forms(stem: str) -> list[Instruction]:
    return [op for op in INSTRUCTIONS if any(fnmatchcase(name.lower(), stem) for name in (op.name, form_name(op)))]


def _runs(forms: list[Instruction], target: Target | None) -> Iterator[tuple[Instruction, Target]]:
    for op in forms:
        having = [where for where in ([target] if target else CHIPS) if op.is_on(where)]
        yield from ((op, where) for where in (having if having or target else [CPU_SIM]))


def _name(op: Instruction, signature: Signature) -> str:
    return "-".join([form_name(op).lower(), *map(str, signature)])


def _representatives(signatures: list[Signature]) -> list[Signature]:
    """Records list f16 first and their rarest types last."""
    with_f32 = [signature for signature in signatures if signature[:1] == (F32,)]
    return [signatures[0], *with_f32[:1], signatures[-1]]


def _sweep(name: str, example: Example) -> FixedSweep:
    op, operands, target = example.op, example.recorded(), example.target
    if op.meaning is None:
        return _undisturbed_copy(name, example)
    # The pure function has no tmp, so where giving one changes the result, the kernel goes without too.
    if "tmp" in op.operand and op.statics(operands, target) != op.statics(operands._replace(tmp=None), target):
        example = example._replace(operands={**example.operands, "tmp": None})
    return _AgainstPureFunction(example).sweep(name)


def _undisturbed_copy(name: str, example: Example) -> FixedSweep:
    def copy(x: GlobalTensor, out: GlobalTensor, **tensors: Any) -> None:
        tile = Tile((16, 64), F32, valid=(13, 61))
        INTRINSICS["TLOAD"](tile, x)
        example.issue(**tensors)
        INTRINSICS["TSTORE"](out, tile)

    array = ShapeDtypeStruct((13, 61), F32.numpy)
    return FixedSweep(
        name,
        kernel(copy),
        {"x": array, OUTPUT: array, **example.windows},
        lambda seed, case: {"x": generate(seed, case, 0, F32, array.shape)},
        lambda x: {OUTPUT: x},
        lambda inputs, lane: {"x": inputs["x"][lane]},
        (example.target,),
        cases=_CASES,
        has_lowering=_is_lowered(example),
    )


def _is_lowered(example: Example) -> bool:
    direct, lowered = (example.kernel.on(lowered=choice).trace(**example.windows).instrs for choice in (False, True))
    return [instr.op for instr in direct] != [instr.op for instr in lowered]


class _AgainstPureFunction:
    """Tiles are filled to their edges, so that whatever lies past a valid region can show in a result."""

    def __init__(self, example: Example) -> None:
        self._op, self._hints, self._operands = example.op, example.op.example, example.recorded()
        self._example, self._sizes = example, example.op.sizes(self._operands)
        given = [x for x in example.op.sources if example.operands[x.name] is not None]
        self._arrays = [x for x in given if x.is_place and x.role != "merge"]
        self._numbers = [x for x in given if not x.is_place and isinstance(self._hints.get(x.name, {}), Mapping)]
        self._results = [x for x in example.op.results if x.default is REQUIRED]
        self._inputs = {x.name: tensor_for(example.operands[x.name]) for x in self._arrays}
        for x in self._numbers:
            for name in self._words_of(x):
                self._inputs[name] = ShapeDtypeStruct((), self._dtype(x.name).numpy)

    def sweep(self, name: str) -> FixedSweep:
        specs = [(x.name, self._example.operands[x.name]) for x in self._results]
        after = {result_name(name): tensor_for(spec, spec.valid) for name, spec in specs if isinstance(spec, TileSpec)}
        return FixedSweep(
            name,
            kernel(self._issue),
            self._example.windows | self._inputs | after,
            self._generate,
            self._expected,
            self._describe_lane,
            (self._example.target,),
            cases=_CASES,
            has_lowering=_is_lowered(self._example),
            outputs=self._outputs,
            compared=sum(prod(self._extent(x)) for x in self._results),
            most_at_once=_MOST_AT_ONCE,
        )

    def _issue(self, **tensors: Any) -> None:
        self._example.issue(**(tensors | {x.name: self._number(x, tensors) for x in self._numbers}))

    def _words_of(self, x: Operand) -> list[str]:
        """A kernel would take an array of words for a tensor, so each is an argument of its own."""
        return [f"{x.name}[{i}]" for i in range(len(self._example.operands[x.name]))] if x.kind == "words" else [x.name]

    def _number(self, x: Operand, values: Mapping[str, Any]) -> Any:
        return tuple(values[name] for name in self._words_of(x)) if x.kind == "words" else values[x.name]

    def _dtype(self, name: str) -> DType:
        dtype: DType = getattr(self._operands, name.partition("[")[0]).dtype
        return dtype

    def _extent(self, x: Operand) -> Pair:
        spec = self._example.operands[x.name]
        return measure(x.extent, getattr(self._operands, x.name), self._sizes) if x.extent else spec.valid

    def _generate(self, seed: Array, case: Array) -> dict[str, Words]:
        def made(position: int, name: str) -> Words:
            where, hint = (seed, case, position, self._dtype(name), self._inputs[name].shape), self._hints.get(name, {})
            if "below" in hint:
                return indices(*where, range(0, hint["below"], hint.get("multiple", 1)))
            return generate(*where) if self._op.is_lanewise else generate_mostly_tame(*where)

        return {name: made(position, name) for position, name in enumerate(self._inputs)}

    def _touched(self, x: Operand, words: Words) -> Words:
        """From an operand's tensor, the array that the pure function takes or gives."""
        spec = self._example.operands[x.name]
        if x.kind == "image":
            return words
        rows, columns = self._extent(x)
        if spec.dtype.bits == 4:
            columns = self._sizes["cols"] if isinstance(spec, WindowSpec) else columns
            words = (unpacked(words[0], spec),)
        if x.is_dense(self._operands):
            return tuple(word.ravel()[: rows * columns].reshape(rows, columns) for word in words)
        return tuple(word[:rows, :columns] for word in words)

    def _meaningful(self, x: Operand, words: Words) -> Words:
        """Without the spare bits of a mask, which are the target's business, or those above a 4-bit code."""
        if x.kind == "mask":
            return (words[0] & jnp.packbits(jnp.ones(self._sizes["cols"], bool), bitorder="little"),)
        return (words[0] & 15,) if self._example.operands[x.name].dtype.bits == 4 else words

    def _outputs(self, written: dict[str, Any]) -> dict[str, Words]:
        tensors = {x: written[x.name if x.kind == "window" else result_name(x.name)] for x in self._results}
        return {x.name: self._meaningful(x, self._touched(x, to_words(tensor))) for x, tensor in tensors.items()}

    def _expected(self, **inputs: Words) -> dict[str, Words]:
        inputs |= {x.name: self._touched(x, inputs[x.name]) for x in self._arrays}
        values = {name: from_words(words, self._dtype(name)) for name, words in inputs.items()}
        offered = {**self._example.operands, **values} | {x.name: self._number(x, values) for x in self._numbers}
        offered |= {x.name: getattr(self._operands, x.name) for x in self._op.attributes}
        offered |= self._about_types_and_shape()
        arguments = {name: offered[name] for name in pure_signature(self._op).parameters if name in offered}
        results = pure_function((self._op,))(**arguments, target=self._example.target.name)
        named = zip(self._results, results if isinstance(results, tuple) else (results,), strict=True)
        narrowed = ((x, y.astype(self._dtype(x.name).numpy) if x.type == "I" else y) for x, y in named)
        return {x.name: self._meaningful(x, to_words(result)) for x, result in narrowed}

    def _about_types_and_shape(self) -> dict[str, Any]:
        first, specs = self._results[0], self._example.operands
        sourced = {x.type for x in self._arrays}
        stated = next((x for x in self._results if isinstance(x.type, str) and x.type not in sourced), first)
        codes = [specs[x.name].dtype for x in self._arrays if x.type in self._op.letters]
        codes = [dtype for dtype in codes if dtype.numpy == U8.numpy]
        return {
            "shape": self._extent(first),
            # A narrow index may be legal only beside an optional result, which the pure function does not give.
            "dtype": U32 if stated.type == "I" else specs[stated.name].dtype,
            "src_dtype": tuple(codes) if any(dtype is not U8 for dtype in codes) else None,
        }

    def _describe_lane(self, inputs: dict[str, Any], lane: tuple[int, ...]) -> dict[str, Any]:
        """The numbers, and those arrays in which the result's position means something."""
        shown = {name: bits[()] for name, bits in inputs.items() if not bits.shape}
        is_aligned = self._op.is_lanewise and all(x.kind != "mask" for x in self._results)
        plain = [x.name for x in self._arrays if x.kind != "mask" and self._example.operands[x.name].dtype.bits > 4]
        return {name: inputs[name][lane] for name in plain if is_aligned} | shown
