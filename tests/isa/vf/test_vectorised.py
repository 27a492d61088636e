"""Loops give the same bits and gradients whether their trips run at once or one by one."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ptojax.errors import PtoError
from ptojax.isa.vf.addresses import reach
from ptojax.numerics.bits import refuse_gradient
from ptojax.numerics.dtypes import F32
from ptojax.numerics.int64 import halved
from support.register_loops import BYTES, Function, RandomFunction


def bytes_of(results):
    return [np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(results)]


def assert_same_both_ways(function, seed=0, batch=None):
    rng, shape = np.random.default_rng(seed), (*([batch] if batch else []), 1, BYTES)
    buffers = [halved(rng.integers(0, 256, shape, np.uint8).view(dtype.numpy)) for dtype in function.types]

    def results(at_once):
        def run(a, b):
            return function.run(a, b, at_once=at_once)

        return bytes_of(jax.jit(jax.vmap(run) if batch else run)(*buffers))

    assert results(at_once=True) == results(at_once=False)


def test_random_loops(request):
    first, count = (request.config.getoption(name) for name in ("--first-seed", "--programs"))
    for seed in range(first, first + max(count // 16, 1)):
        function = RandomFunction(seed)
        assert not reach(function.program, tuple(function.vf.sizes.values())).faults
        try:
            assert_same_both_ways(function, seed, batch=2 if seed % 3 == 2 else None)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


def row_sums(pitch=256, stored_at=0):
    """Each row is divided by its sum, in place if `stored_at` is 0."""
    f = Function()
    with f.loop(3) as row:
        total = f.do("full", 0.0, dtype=F32, to="total")
        with f.loop(4) as i:
            f.do("add", total, f.load("a", 0, (row, pitch), (i, 64)), f.every, to="total")
        with f.loop(4) as i:
            share = f.do("div", f.load("a", 0, (row, pitch), (i, 64)), total, f.every)
            f.store(share, "a", stored_at, (row, pitch), (i, 64))
    return f


def shifted_copy(source, destination, stride=64, trips=5):
    f = Function()
    with f.loop(trips) as i:
        f.store(f.load("a", source, (i, stride)), "a", destination, (i, stride))
    return f


@pytest.mark.parametrize(
    ("function", "ordered"),
    [
        (row_sums(), ["vadd"]),
        (row_sums(pitch=192), None),
        (row_sums(stored_at=256), None),
        (shifted_copy(0, 0), []),
        (shifted_copy(64, 0), []),
        (shifted_copy(0, 64), None),
        (shifted_copy(1024, 0, stride=8), ["vsts"]),
        (shifted_copy(1024, 0, stride=0, trips=1000), ["vsts"]),
        (shifted_copy(1024, 0, stride=0, trips=2000), None),
    ],
)
def test_only_what_depends_on_an_earlier_trip_waits(function, ordered):
    assert function.ordered() == [ordered]


def test_rows_at_once_have_the_values_of_numpy_and_the_gradients_of_the_loops(rng):
    function, (a, weights) = row_sums(), rng.uniform(1, 2, (2, 1, BYTES // 4)).astype(np.float32)

    def run(a, at_once=True):
        return function.run(a, weights, at_once=at_once)[0]

    def gradient(at_once):
        return jax.jit(jax.grad(lambda a: (jax.jit(run, static_argnums=1)(a, at_once) * weights).sum()))(a)

    rows, compiled = a[0, :768].reshape(3, 4, 64), jax.jit(run).lower(a).compile()
    want = rows / (rows[:, 0] + rows[:, 1] + rows[:, 2] + rows[:, 3])[:, None]
    assert np.array_equal(compiled(a)[0], np.concatenate([want.ravel(), a[0, 768:]]))
    assert compiled.as_text().count(" while(") == 1
    assert bytes_of(gradient(at_once=True)) == bytes_of(gradient(at_once=False))


def test_a_gradient_is_refused_only_where_it_arrives():
    f, ones = Function(), jnp.ones((1, BYTES // 4))
    with f.loop(2) as i:
        for tile in "ab":
            f.store(f.load(tile, 64, (i, 64)), tile, 0, (i, 64))

    def total(a, guarded):
        results = f.run(a, ones, at_once=True)
        return (refuse_gradient("it is guarded", None, results[guarded]) * results[0]).sum()

    jax.eval_shape(jax.grad(lambda a: total(a, guarded=1)), ones)
    with pytest.raises(PtoError, match="it is guarded"):
        jax.eval_shape(jax.grad(lambda a: total(a, guarded=0)), ones)
