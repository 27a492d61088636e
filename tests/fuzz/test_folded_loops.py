"""Random looping programs give the step engine's bits when folded, and the slopes that they have unrolled."""

import jax
import numpy as np
import pytest

from fuzz.loops import looping_program
from ptojax.engine.graph import folding, repeats
from support import assert_same_bits
from support.gradients import compiled


def pytest_generate_tests(metafunc):
    total, first = map(metafunc.config.getoption, ("programs", "first_seed"))
    metafunc.parametrize("seed", range(first, first + max(total // 32, 1)))


@pytest.fixture(autouse=True)
def small_programs_fold_as_large_ones(monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(folding, "_MOST_BYTES_AHEAD", 0)
        monkeypatch.setattr(repeats, "_LEAST_SAVING", 2)
    yield
    if seed % 64 == 63:
        jax.clear_caches()


def test_random_loops(seed, monkeypatch):
    if seed % 5 == 4:
        assert_same_slopes(seed, monkeypatch)
    else:
        assert_same_results(seed)


def assert_same_results(seed):
    kernel, tensors = looping_program(seed)
    want = kernel.on(engine="step")(*tensors)
    if seed % 7 == 5:
        batch = jax.vmap(kernel)(*(np.stack([x[::-1], x]) for x in tensors))
        got = {name: np.asarray(x)[1] for name, x in batch.items()}  # JAX's own indexing may change a bf16 NaN
    else:
        got = (kernel.on(engine="graph") if seed % 7 == 6 else compiled(kernel))(*tensors)
    assert got.keys() == want.keys()
    for name in want:
        assert_same_bits(got[name], want[name])


def assert_same_slopes(seed, monkeypatch):
    (kernel, tensors), rng = looping_program(seed, trips=10, dtype=np.float32), np.random.default_rng(seed)
    tensors = [rng.uniform(-1, 1, x.shape).astype(np.float32) for x in tensors]

    def slopes():
        def total(tensors):
            return sum((x * np.cos(np.arange(x.size)).reshape(x.shape)).sum() for x in kernel(*tensors).values())

        return compiled(jax.grad(total))(tensors)

    folded = slopes()
    monkeypatch.setattr(repeats, "_LEAST_SAVING", np.inf)
    for got, want in zip(folded, slopes(), strict=True):
        if abs(want).max() < 1e20:  # products can overflow
            np.testing.assert_allclose(got, want, atol=1e-4 * max(abs(want).max(), 1))
