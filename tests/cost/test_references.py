"""The kernels that the cost model is measured by: they are correct, and samples of them price the whole."""

import ml_dtypes
import numpy as np
import pytest

from ptojax import PtoError, cost
from ptojax.kernels import PROBLEMS, flash_attention, gemm, sampling

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def zeros(arguments):
    return {name: np.zeros(x.shape, x.dtype) if hasattr(x, "shape") else x for name, x in arguments.items()}


@pytest.mark.parametrize(("target", "cores"), [("a2a3", 2), ("a5", 1)])
def test_flash_attention_matches_numpy(target, cores):
    kernel, arguments = flash_attention.problem(m=70, n=600, k=24, tile_m=32, tile_n=144)
    rng, kernel = np.random.default_rng(0), kernel.on(target, cores)
    given = {
        name: (2 * rng.standard_normal(arguments[name].shape)).astype(np.float16) for name in ("q", "keys", "values")
    }
    q, keys, values = (x.astype(np.float64) for x in given.values())
    weights = np.exp(q @ keys.T / np.sqrt(24))
    expected = weights / weights.sum(axis=1, keepdims=True) @ values
    np.testing.assert_allclose(kernel(**zeros(arguments) | given)["out"], expected, atol=3e-3)
    assert kernel.check(**arguments) == []


@pytest.mark.parametrize("dtype", ["mxfp8", "mxfp4"])
def test_mx_gemm_matches_numpy(dtype):
    kernel, arguments = gemm.problem(m=40, k=448, n=96, dtype=dtype, tile_m=32, tile_n=64, tile_k=64, k_steps=2)
    rng, given, factors = np.random.default_rng(0), zeros(arguments), []
    for name, shape, axis in (("a", (40, 448), 1), ("b", (448, 96), 0)):
        codes, powers = rng.integers(0, 16, shape, np.uint8), rng.integers(-2, 3, given[f"{name}_scale"].shape)
        given[name] = E2M1[codes].astype(given[name].dtype) if dtype == "mxfp8" else codes[:, ::2] | codes[:, 1::2] << 4
        given[f"{name}_scale"] = (2.0**powers).astype(ml_dtypes.float8_e8m0fnu)
        factors.append(E2M1[codes] * np.repeat(2.0**powers, 32, axis))
    expected = (factors[0] @ factors[1]).astype(np.float32).astype(ml_dtypes.bfloat16)  # the sums are exact in f32
    np.testing.assert_array_equal(kernel.on("a5", 2)(**given)["out"].astype(float), expected.astype(float))
    assert kernel.on("a5", 2).check(**arguments) == []


@pytest.mark.parametrize(
    ("name", "target", "settings"),
    [
        ("gemm", "a2a3", {"m": 256, "k": 1024}),
        ("gemm", "a5", {"m": 256, "k": 2048, "dtype": "mxfp8"}),
        ("gemm", "a5", {"m": 512, "k": 2048, "dtype": "mxfp4"}),
        ("flash_attention", "a2a3", {"m": 256}),
    ],
)
def test_the_default_tilings_fit_and_are_free_of_races(name, target, settings):
    kernel, arguments = PROBLEMS[name](**settings)
    assert kernel.on(target).check(**arguments) == []


@pytest.mark.parametrize(
    ("name", "cores", "settings", "error"),
    [
        ("gemm", 2, {"m": 640, "k": 3400, "n": 512, "k_steps": 4}, 0.001),
        ("gemm", 1, {"m": 130, "k": 1200, "n": 520, "k_steps": 1}, 0.1),
        ("gemm", 5, {"m": 40, "k": 1024, "n": 1280, "k_steps": 1}, 0.001),
        ("flash_attention", 1, {"m": 640, "n": 3500}, 0.005),
    ],
)
def test_samples_price_what_the_whole_trace_does(name, cores, settings, error):
    kernel, arguments = PROBLEMS[name](**settings)
    kernel, chip = kernel.on("a2a3", cores), cost.chip("A3").replace(cube_cores=2)
    sampled, whole = sampling.estimate(name, kernel, arguments, chip), kernel.cost(**arguments, chip=chip)
    assert sampled.is_sampled and not whole.is_sampled
    assert sampled.cycles == pytest.approx(whole.cycles, rel=error)
    assert sampled.pipes == pytest.approx(whole.pipes, abs=2 * error)
    assert sum(x.cycles for x in sampled.lines) + sampled.launch_cycles == pytest.approx(sampled.cycles)
    with pytest.raises(PtoError, match="no timeline"):
        _ = sampled.timeline


def test_bad_problems():
    with pytest.raises(PtoError, match="k must be a multiple of 64"):
        gemm.problem(k=96, dtype="mxfp8")
    with pytest.raises(PtoError, match="mxfp8 or mxfp4, not u16"):
        gemm.problem(dtype="u16")
    with pytest.raises(PtoError, match="f16 or bf16"):
        flash_attention.problem(dtype="f32")
