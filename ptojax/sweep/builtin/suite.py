"""The built-in sweeps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import jax.numpy as jnp
from jax import Array

from ptojax.isa.regions import round_up
from ptojax.kernels import abs_sub, full, prelu
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import ALL, F16, F32, HIF8, I4, I64, NUMBERS, DType, find_dtype
from ptojax.sweep.base.arrays import Words, to_words
from ptojax.sweep.base.inputs import generate
from ptojax.sweep.base.subject import MAX_CASES
from ptojax.sweep.builtin import reference
from ptojax.targets import A5, BLOCK_BYTES, CHIPS, Target

OUTPUT = "out"


@dataclass(frozen=True)
class FixedSweep:
    """One kernel on one set of shapes, with its inputs and its reference as JAX functions of bit patterns."""

    name: str
    kernel: Kernel
    arguments: Mapping[str, Any]
    """The kernel's arguments, with shapes and types in place of tensors. Those that are no input hold poison."""
    inputs: Callable[[Array, Array], dict[str, Words]]
    """Some of those, from the seed and the case."""
    expected: Callable[..., dict[str, Words]]
    """The outputs, from the inputs by name."""
    describe_lane: Callable[[dict[str, Any], tuple[int, ...]], dict[str, Any]]
    """From the inputs of one case, as NumPy arrays, the elements behind one lane."""
    targets: tuple[Target, ...]
    cases: int = 4096
    max_cases: int = MAX_CASES
    has_lowering: bool = True
    outputs: Callable[[dict[str, Any]], dict[str, Words]] = lambda written: {OUTPUT: to_words(written[OUTPUT])}
    """What is compared, from the tensors that the kernel wrote."""
    compared: int | None = None
    """How many elements that is, unless it is all of `out`."""
    most_at_once: int = MAX_CASES
    instruction: str | None = None
    """The name of the record that it is derived from, if it is."""

    @property
    def lanes(self) -> int:
        return self.compared or prod(self.arguments[OUTPUT].shape)


def _random_inputs(arguments: Mapping[str, Any], seed: Array, case: Array) -> dict[str, Words]:
    tensors = {name: x for name, x in arguments.items() if hasattr(x, "shape") and name != OUTPUT}
    return {
        name: generate(seed, case, operand, find_dtype(tensor.dtype), tensor.shape)
        for operand, (name, tensor) in enumerate(tensors.items())
    }


def _same_lane(inputs: dict[str, Any], lane: tuple[int, ...]) -> dict[str, Any]:
    return {name: bits[lane] for name, bits in inputs.items()}


def _prelu_sweep(dtype: DType, rows: int, cols: int) -> FixedSweep:
    """One tile. A 63-wide case is the valid region of a 64x64 one."""
    tile_n = round_up(cols, BLOCK_BYTES // dtype.size)
    kernel, arguments = prelu.problem(rows, cols, dtype.name, tile_m=tile_n if rows == cols else rows, tile_n=tile_n)
    return FixedSweep(
        f"tprelu-{dtype}-{rows}x{cols}",
        kernel,
        arguments,
        partial(_random_inputs, arguments),
        lambda x, slope: {OUTPUT: (reference.prelu(*x, *slope),)},
        _same_lane,
        CHIPS,
    )


def _exhaustive_prelu_sweep() -> FixedSweep:
    lanes = 16384

    def inputs(seed: Array, case: Array) -> dict[str, Words]:
        pairs = case * lanes + jnp.arange(lanes, dtype=jnp.uint32)[None]
        return {"x": (pairs.astype(jnp.uint16),), "slope": ((pairs >> 16).astype(jnp.uint16),)}

    cases = 2**32 // lanes
    sweep = _prelu_sweep(F16, 1, lanes)
    return replace(sweep, name="tprelu-f16-exhaustive", inputs=inputs, cases=cases, max_cases=cases)


def _abs_sub_sweep(dtype: DType) -> FixedSweep:
    kernel, arguments = abs_sub.problem(dtype=dtype.name)
    lanes = arguments[OUTPUT].shape[1]

    def expected(a: Words, b: Words, mask: Words) -> dict[str, Words]:
        words = reference.int64_distance(a, b) if dtype is I64 else (reference.float_distance(*a, *b),)
        return {OUTPUT: tuple(jnp.where(reference.active_lanes(mask[0], lanes), word, 0) for word in words)}

    def describe_lane(inputs: dict[str, Any], lane: tuple[int, ...]) -> dict[str, Any]:
        return _same_lane(inputs | {"mask": reference.active_lanes(inputs["mask"], lanes).view("uint8")}, lane)

    inputs = partial(_random_inputs, arguments)
    return FixedSweep(f"abs_sub-{dtype}", kernel, arguments, inputs, expected, describe_lane, (A5,))


def _full_sweep(dtype: DType) -> FixedSweep:
    kernel, arguments = full.problem(dtype=dtype.name)
    lanes = arguments[OUTPUT].shape[-1]

    def expected(src: Words, mask: Words, scalar: Words) -> dict[str, Words]:
        active = reference.active_lanes(mask[0], lanes)
        pairs = zip(src, scalar, strict=True)
        return {OUTPUT: tuple(reference.broadcasts(word, x if dtype in NUMBERS else None, active) for word, x in pairs)}

    def describe_lane(inputs: dict[str, Any], lane: tuple[int, ...]) -> dict[str, Any]:
        form, row, column = lane
        src = inputs["src"][row]
        source = ("lowest", src[0]), ("highest", src[-1]), ("scalar", inputs["scalar"][()])
        return dict([source[form], ("mask", reference.active_lanes(inputs["mask"], lanes).view("uint8")[row, column])])

    inputs = partial(_random_inputs, arguments)
    return FixedSweep(f"full-{dtype}", kernel, arguments, inputs, expected, describe_lane, (A5,), has_lowering=False)


_USUAL_FULL_TYPES = (HIF8, F16, F32, I64)  # one of each width, to keep the suite short
DEFAULT_SUITE = (
    *(
        _prelu_sweep(dtype, rows, cols)
        for dtype in (F16, F32)
        for rows, cols in ((64, 64), (64, 63), (63, 63), (1, 16384), (2048, BLOCK_BYTES // dtype.size))
    ),
    *map(_abs_sub_sweep, (F16, F32, I64)),
    *map(_full_sweep, _USUAL_FULL_TYPES),
)
_BY_NAME_ONLY = (
    *(_full_sweep(dtype) for dtype in ALL if dtype not in (*_USUAL_FULL_TYPES, I4)),
    _exhaustive_prelu_sweep(),
)
SWEEPS = {sweep.name: sweep for sweep in (*DEFAULT_SUITE, *_BY_NAME_ONLY)}
