"""The reference kernels, on several cores and with tails, against NumPy."""

import numpy as np
import pytest

import support
from ptojax import PtoError
from ptojax.kernels import gemm, layernorm, prelu, softmax
from support import BF16, CHIPS, ENGINES, assert_same_bits, random_values
from support.order import hazards, spare_synchronisation

M, N, BAND = 8, 75, 3
"""The last band is short. A row is more than a register, and ends inside a block."""
SIZES = {
    "prelu": (prelu.placed_problem, {"m": 30, "n": 75, "tile_m": 8, "tile_n": 64}),
    "softmax": (softmax.problem, {"m": 14, "n": N, "tile_m": BAND}),
    "layernorm": (layernorm.problem, {"m": 14, "n": N, "tile_m": BAND}),
}


def numpy_softmax(x):
    powers = np.exp(np.float64(x) - np.float64(x).max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def numpy_layernorm(x, gamma, beta, epsilon):
    x = np.float64(x)
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + epsilon) * gamma + beta


def on_both_engines(kernel, target, *args, **options):
    step, graph = (kernel.on(target, 2, engine)(*args, **options)["out"] for engine in ENGINES)
    assert_same_bits(graph, step)
    return np.asarray(step)


@pytest.mark.parametrize(("target", "dtype"), [("a2a3", np.float16), ("a5", np.float32)])
@pytest.mark.parametrize("kernel", [prelu.prelu, prelu.placed_prelu], ids=["unplaced", "placed"])
def test_prelu(kernel, target, dtype, rng):
    x, slope = random_values(rng, (2, 19, N), dtype)
    got = on_both_engines(kernel, target, x, slope, np.zeros_like(x), tile_m=8, tile_n=64)
    assert_same_bits(got, support.prelu(x, slope))


@pytest.mark.parametrize("target", CHIPS)
def test_softmax(target, rng):
    x = rng.normal(size=(M, N)).astype(np.float32)
    x[0] += 1000  # its powers overflow
    x[1] -= 1000  # a zero from beyond the row would be its maximum
    x[2, ::2] = -np.inf
    got = on_both_engines(softmax.softmax, target, x, np.zeros_like(x), tile_m=BAND)
    np.testing.assert_allclose(got, numpy_softmax(x), rtol=1e-6)


@pytest.mark.parametrize("target", CHIPS)
def test_layernorm(target, rng):
    x, (gamma, beta) = rng.normal(3, 2, (M, N)).astype(np.float32), rng.normal(size=(2, N)).astype(np.float32)
    x[0] = 7  # only epsilon keeps this row finite
    got = on_both_engines(layernorm.layernorm, target, x, gamma, beta, np.zeros_like(x), epsilon=0.25, tile_m=BAND)
    np.testing.assert_allclose(got, numpy_layernorm(x, gamma, beta, 0.25), atol=2e-6)


@pytest.mark.parametrize("cores", [1, 2, 7])
def test_rows_in_f16_with_reused_buffers_and_idle_cores(cores, rng):
    x, (gamma, beta) = rng.normal(size=(70, N)).astype(np.float16), rng.normal(size=(2, N)).astype(np.float16)
    np.testing.assert_allclose(softmax.softmax.on("a2a3", cores)(x, 0 * x)["out"], numpy_softmax(x), rtol=5e-3)
    got = layernorm.layernorm.on("a2a3", cores)(x, gamma, beta, 0 * x)["out"]
    np.testing.assert_allclose(got, numpy_layernorm(x, gamma, beta, 1e-5), atol=1e-2)


@pytest.mark.parametrize(
    ("target", "dtype"), [("a2a3", np.float16), ("a5", BF16), ("a2a3", np.int8), ("a5", np.float32)]
)
def test_gemm(target, dtype, rng):
    """The sums of small integers are exact in any order."""
    a, b = rng.integers(-9, 10, (40, 70)), rng.integers(-9, 10, (70, 37))
    want = (a @ b).astype(np.int32 if dtype is np.int8 else np.float32)
    arguments = a.astype(dtype), b.astype(dtype), np.zeros_like(want), 32, 32, 32
    np.testing.assert_array_equal(on_both_engines(gemm.gemm, target, *arguments), want, strict=True)


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("name", SIZES)
def test_the_synchronisation_is_enough_and_all_needed(name, target):
    problem, sizes = SIZES[name]
    kernel, arguments = problem(**sizes)
    trace = kernel.on(target).trace(**arguments)
    assert not hazards(trace.instrs, trace.target)
    assert not spare_synchronisation(trace.instrs, trace.target)
    assert len({instr.operands.src.start for instr in trace.instrs if instr.op.name == "TSTORE"}) == 2


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("dtype", ["f16", "f32"])
@pytest.mark.parametrize("problem", [prelu.placed_problem, softmax.problem, layernorm.problem, gemm.problem])
def test_the_default_tiles_are_legal_for_any_width(problem, dtype, target):
    for n in (1, 63, 128, 1000, 4099):
        kernel, arguments = problem(m=37, n=n, dtype=dtype)
        assert kernel.on(target, 3).check(**arguments) == []


@pytest.mark.parametrize(
    ("kernel", "shapes", "message"),
    [
        (prelu.placed_prelu, [(4, 8), (5, 8), (4, 8)], "slope must be 4x8, not 5x8"),
        (prelu.prelu, [(8,), (8,), (8,)], "x must have two axes"),
        (softmax.softmax, [(4, 8), (4, 9)], "out must be 4x8, not 4x9"),
        (softmax.softmax, [(4, 0), (4, 0)], "at least one column"),
        (softmax.softmax, [(1, 30000), (1, 30000)], "rows of 30000 elements are too long"),
        (layernorm.layernorm, [(4, 8), (8,), (4,), (4, 8)], "beta must be 8, not 4"),
        (gemm.gemm, [(4, 8), (9, 4), (4, 4)], "not 4x8 and 9x4"),
    ],
)
def test_wrong_shapes(kernel, shapes, message):
    with pytest.raises(PtoError, match=message):
        kernel(*(np.zeros(shape, np.float32) for shape in shapes))
