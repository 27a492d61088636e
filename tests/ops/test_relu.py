"""`ptojax.ops.relu`: its values, its tiling, and the order of its instructions."""

from dataclasses import astuple, replace
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import support
from ptojax import Int64Pair, PtoError
from ptojax.check import findings
from ptojax.isa.operands import TileRef
from ptojax.ops import relu, relu_kernel, relu_tiling
from ptojax.ops.strategies import STRATEGIES
from ptojax.sweep.builtin.relu import RELU_SWEEPS
from ptojax.targets import A5
from support import BF16, CHIPS, assert_same_bits, edge_values, random_values
from support.builtin_sweeps import run_sweep
from support.order import hazards, spare_synchronisation

COEFFICIENTS = {np.float32: 8, np.float16: 4, BF16: 12, np.int8: 4, np.int16: 12, np.int32: 8, np.int64: 32}
TYPES = list(COEFFICIENTS)
MEMORY, CORES = {"a2a3": 192 * 1024, "a5": 256 * 1024}, {"a2a3": 48, "a5": 64}
RECIPES = [(strategy, dtype.numpy.type) for strategy, recipes in STRATEGIES.items() for dtype in recipes]
SWEEPS = {sweep.name: sweep for sweep in RELU_SWEEPS}


def assert_rectifies(x, **options):
    assert_same_bits(relu(x, **options), support.relu(x))


def trace_of(size, dtype, target="a2a3", **options):
    flat = jax.ShapeDtypeStruct((size,), dtype)
    return relu_kernel(size, dtype, target, **options).trace(flat, flat)


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.float16, BF16])
def test_every_narrow_value(dtype, target):
    x = np.arange(2**16, dtype=np.uint16).astype(f"uint{8 * np.dtype(dtype).itemsize}").view(dtype)
    assert_rectifies(x, target=target)


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_32_bit_values(dtype, target, rng):
    assert_rectifies(np.concatenate([edge_values(dtype), random_values(rng, (9000,), dtype)]), target=target)


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("strategy", ["ascendc", "tbe"])
def test_only_bit_63_decides_for_int64(strategy, target, rng):
    powers = np.int64(1) << np.arange(63)
    x = np.concatenate([edge_values(np.int64), powers, -powers, ~powers, random_values(rng, (500,), np.int64)])
    assert {2**47, -(2**47), 2**31, 2**32, 2**63 - 1, -(2**63)} <= set(x.tolist())
    assert_same_bits(relu(x, target=target, strategy=strategy), np.maximum(x, 0))


@pytest.mark.parametrize("dtype", TYPES)
def test_sizes_on_each_side_of_every_boundary(dtype, rng):
    size = np.dtype(dtype).itemsize
    tile, threshold = relu_tiling(1, dtype).tile_length, 16384 // size
    by_cores = {3: [32 // size, 512 // size, 3 * 512 // size, threshold, threshold + 1024 // size, 2 * threshold]}
    by_cores[1] = [tile, 2 * tile, 3 * tile]
    for cores, boundaries in by_cores.items():
        x = random_values(rng, (max(boundaries) + 1,), dtype)
        for count in (boundary + step for boundary in boundaries for step in (-1, 0, 1)):
            assert_rectifies(x[:count], cores=cores)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_sizes_around_a_full_chip(dtype, rng):
    full = 48 * (4096 if dtype is np.float32 else 64)
    for count in (full - 1, full, full + 1):
        assert_rectifies(random_values(rng, (count,), dtype))


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2), (3, 5), (2, 1, 2, 1, 2, 1, 1, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_shapes(shape, dtype):
    x = (np.arange(np.prod(shape)) % 5 - 2).astype(dtype).reshape(shape)
    device = Int64Pair.from_numpy(x) if dtype is np.int64 else jnp.asarray(x)
    for given in (x, device):
        result = relu(given)
        assert type(result) is type(given)
        assert_same_bits(result, support.relu(x))


def test_strided_arrays_and_in_place(rng):
    whole = rng.normal(size=(6, 10)).astype(np.float32)
    before, want = whole.copy(), whole.copy()
    assert_rectifies(whole.T[::-2])
    assert_rectifies(np.broadcast_to(whole[0], (3, 10)))
    assert_same_bits(whole, before)
    view, want[:, ::2] = whole[:, ::2], np.maximum(want[:, ::2], 0)
    assert relu(view, out=view) is view
    assert_same_bits(whole, want)


def test_out_may_overlap_x():
    line = np.arange(-15, 16, dtype=np.int32)
    relu(line[:-1], line[1:])
    assert line.tolist() == [-15, *[0] * 16, *range(1, 15)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8, torch.int64])
def test_torch(dtype):
    whole = (torch.arange(60).reshape(6, 10) % 7 - 3).to(dtype)
    x, want = whole[:, ::2].T, torch.relu(whole[:, ::2].T)
    torch.testing.assert_close(relu(x), want, rtol=0, atol=0)
    torch.testing.assert_close(relu(x[0, 1]), want[0, 1], rtol=0, atol=0)
    assert relu(x, x) is x
    assert torch.equal(x, want) and whole[:, 1::2].min() == -3


def test_torch_notices_a_write_to_a_value_that_it_saved():
    weight, x = torch.ones(30, requires_grad=True), -torch.ones(30)
    product = (weight * x).sum()
    relu(x, x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.int8, np.int64])
def test_jit_and_vmap(dtype, rng):
    x = random_values(rng, (3, 5, 27), dtype)
    batched = jax.jit(jax.vmap(partial(relu, cores=2, buffer_bytes=1024 if dtype is np.int64 else 512)))
    assert_same_bits(batched(Int64Pair.from_numpy(x) if dtype is np.int64 else x), support.relu(x))


def test_a_constant_under_jit():
    x = np.arange(-15, 15, dtype=np.float32)
    assert_same_bits(jax.jit(lambda y: y + relu(x))(np.ones_like(x)), np.maximum(x, 0) + 1)


def test_int64_with_64_bit_types_on():
    x = edge_values(np.int64)
    with jax.enable_x64(True):
        assert_same_bits(jax.jit(relu)(x), np.maximum(x, 0))


@pytest.mark.parametrize(
    ("dtype", "strategy"), [(np.float32, "ascendc"), (BF16, "ascendc"), (np.float16, "tbe-vmax"), (BF16, "tbe-vlrelu")]
)
def test_gradient(dtype, strategy, rng):
    x, weights = rng.normal(size=(2, 2, 4101 if dtype is np.float32 else 51)).astype(dtype)
    x[0, :4] = 0, -0.0, np.inf, -1
    rectify = partial(relu, strategy=strategy, buffer_bytes=16384 if dtype is np.float32 else 512)
    gradient = jax.jit(jax.grad(lambda x: (rectify(x) * weights).sum()))(x)
    np.testing.assert_array_equal(np.float32(gradient), np.where(x > 0, np.float32(weights), 0))


def read_only(array):
    array.flags.writeable = False
    return array


X = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("x", "out", "options", "message"),
    [
        (X, -X.T, {}, "out must be 2x3 like x, not 3x2"),
        (X[:0], -X, {}, "out must be 0x3 like x, not 2x3"),
        (X, -np.float16(X), {}, "out must be f32 like x, not f16"),
        (X[(None,) * 7], -X[(None,) * 7], {}, "x has 9 dimensions, but relu takes at most 8"),
        (np.uint8(X), np.uint8(X + 1), {}, "takes f32, f16, bf16, i8, i16, i32 or i64, not u8"),
        (np.float64(X), -np.float64(X), {}, "takes f32, .* or i64, not float64"),
        (np.int16(X), -np.int16(X), {"strategy": "tbe"}, "strategy 'tbe' takes .* not i16"),
        (X.tolist(), -X, {}, "x must be a NumPy, JAX or torch array or an Int64Pair, not list"),
        (torch.ones(2, 3, requires_grad=True), -X, {}, "x requires grad"),
        (X, jnp.asarray(-X), {}, "out must be a NumPy or torch array"),
        (X, read_only(-X), {}, "out is read-only"),
        (X, torch.zeros(3).expand(2, 3), {}, "out is broadcast"),
        (X, -X, {"target": "a4"}, "unknown target 'a4'"),
        (X, -X, {"strategy": "fast"}, "strategy must be 'ascendc', 'tbe', "),
        (X, -X, {"cores": 0}, "cores must be between 1 and"),
        (X, -X, {"buffer_bytes": 511}, "buffer_bytes must be between 512 and 196608"),
    ],
)
def test_bad_arguments_leave_out_untouched(x, out, options, message):
    before = np.asarray(out).copy()
    with pytest.raises(PtoError, match=message):
        relu(x, out, **options)
    assert_same_bits(np.asarray(out), before)


def test_out_is_refused_under_jit():
    with pytest.raises(PtoError, match="out cannot be written under jit"):
        jax.jit(lambda x: relu(x, -X))(X)


def test_the_kernel_refuses_a_launch_that_its_tiling_does_not_cover():
    x = np.zeros(9000, np.float32)
    with pytest.raises(PtoError, match="needs 3 cores, not 2"):
        relu_kernel(9000, "f32").on(cores=2)(x, x)
    with pytest.raises(PtoError, match="x must be a flat array of 8999 f32"):
        relu_kernel(8999, "f32")(x, x)
    with pytest.raises(PtoError, match="size cannot be negative"):
        relu_tiling(-1, "f32")


@pytest.mark.parametrize(
    ("size", "dtype", "fields"),
    [
        (0, "f32", (0, 0, 0, 24576)),
        (4096, "f32", (0, 4096, 4096, 24576)),
        (4097, "f32", (1, 2176, 1921, 24576)),
        (16385, "i8", (1, 8704, 7681, 49152)),
        (10**6, "bf16", (47, 20992, 13376, 16384)),
        (65, "i64", (1, 64, 1, 6144)),
        (3072, "i64", (47, 64, 64, 6144)),
    ],
)
def test_worked_tilings(size, dtype, fields):
    assert astuple(relu_tiling(size, dtype)) == fields


def test_a_tiling_covers_each_element_once_and_fits(rng):
    for _ in range(3000):
        dtype, target, size = TYPES[rng.integers(7)], CHIPS[rng.integers(2)], int(2 ** rng.uniform(0, 21))
        cores, memory = int(rng.integers(1, 70)), int(rng.integers(4096, MEMORY[target]))
        options = {"cores": cores, "buffer_bytes": memory} if rng.integers(2) else {}
        cores, memory = (cores, memory) if options else (CORES[target], MEMORY[target])
        tiling, width = relu_tiling(size, dtype, target, **options), np.dtype(dtype).itemsize
        tiles = [tile for core in range(cores) for tile in tiling.tiles(core)]
        assert tiles[0].start == 0 and tiles[-1].stop == size and all(a.stop == b.start for a, b in pairwise(tiles))
        assert all(0 < tile.stop - tile.start <= tiling.tile_length for tile in tiles)
        assert tiling.former_length * width % 512 == 0 and tiling.tile_length * width % 32 == 0
        assert tiling.tile_length <= memory / COEFFICIENTS[dtype] < tiling.tile_length + 32 // width
        offered = cores if dtype is np.int64 else min(cores, -(-size * width // 16384))
        assert tiling.cores <= offered and offered * (tiling.former_length - 512 // width) < size


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize(("strategy", "dtype"), RECIPES)
def test_kernels_are_legal_and_fit_the_buffer(strategy, dtype, target):
    for memory in (512, 1000, MEMORY[target]):
        trace = trace_of(memory + 1, dtype, target, strategy=strategy, cores=2, buffer_bytes=memory)
        tiles = [x for instr in trace.instrs for x in instr.operands if isinstance(x, TileRef)]
        assert not findings(trace) and not any(tile.memory.is_private for tile in tiles)
        assert memory / 2 <= max(tile.start + tile.size for tile in tiles) <= memory


@pytest.mark.parametrize(
    ("strategy", "dtype", "target", "names"),
    [
        ("ascendc", "i32", "a2a3", "TRELU"),
        ("ascendc", "i16", "a2a3", "TCVT TRELU TCVT"),
        ("ascendc", "i64", "a5", "TSHRS TCMPS TANDS TSHRS TOR TSELS"),
        ("tbe", "i64", "a5", "TEXPANDS TMAX"),
        ("tbe", "i64", "a2a3", "TMAXS TCMP TANDS TSHRS TOR TSELS"),
        ("tbe-vlrelu", "i8", "a2a3", "TCVT TLRELU TCVT"),
        ("tbe-vmax", "bf16", "a2a3", "TEXPANDS TCVT TMAX TCVT"),
    ],
)
def test_the_vector_instructions(strategy, dtype, target, names):
    numpy = {"bf16": BF16}.get(dtype) or f"int{dtype[1:]}"
    instrs = trace_of(5, numpy, target, strategy=strategy).instrs
    assert [i.op.name for i in instrs if i.pipe == "PIPE_V" and i.op.name.isupper()] == names.split()


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize(("strategy", "dtype"), RECIPES)
def test_the_flags_are_enough_and_each_is_needed(strategy, dtype, target):
    options = {"strategy": strategy, "cores": 1, "buffer_bytes": 512}
    trace = trace_of(4 * relu_tiling(1, dtype, **options).tile_length + 1, dtype, target, **options)
    instrs = trace.instrs
    assert not hazards(instrs, trace.target)
    buffers = [instr.operands.dst.start for instr in instrs if instr.op.name == "TLOAD"]
    assert len(set(buffers)) == 2 and buffers == [*buffers[:2] * 2, buffers[0]]
    spare = {instr.op.name for instr in spare_synchronisation(instrs, trace.target)}
    assert spare <= (set() if strategy == "ascendc" else {"pipe_barrier"})


@pytest.mark.parametrize("name", ["relu-f32", "relu-f16", "relu-bf16", "relu-i8", "relu-i16", "relu-i32", "relu-i64"])
def test_the_strategies_agree_on_finite_inputs(name):
    outcome = run_sweep(SWEEPS[name], range(64), seed=1)
    assert outcome.mismatches == 0 and outcome.elements == 64 * 1021 * (1 if name == "relu-i16" else 4)


def test_the_sweep_finds_the_strategy_that_differs_on_minus_infinity():
    def inputs(seed, case):
        return {"x": (jnp.zeros(1021, jnp.uint16).at[7].set(0xFC00),)}

    outcome = run_sweep(replace(SWEEPS["relu-f16"], inputs=inputs, targets=(A5,)), range(1), seed=0)
    assert outcome.mismatches == 1 and outcome.first_mismatch["inputs"] == {"x (tbe-vlrelu)": "0xfc00"}
    assert outcome.first_mismatch["numbers"]["results"] == {"a5 direct": "nan"}
