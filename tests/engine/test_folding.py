"""The graph engine runs a chain of like steps as a loop. That changes no bit, and the program follows only its body."""

import jax
import numpy as np
import pytest
from jax import ShapeDtypeStruct

import ptojax
from ptojax import TADD, TLOAD, TMUL, TMULS, TSTORE, Tile, block_idx, block_num
from ptojax.engine import graph
from ptojax.engine.graph.plan import Loop
from ptojax.engine.graph.repeats import Item, Repeat, find_repeats
from ptojax.kernels import flash_attention, gemm
from support import BF16, assert_same_bits, line_of, random_values
from support.gradients import compiled, pulled_back


@ptojax.kernel
def fading_sums(x, out, is_causal=False):
    """Each band of `x` has a running sum, which halves on every trip. The next tile is loaded a trip ahead."""
    total, *buffers = (Tile(x.shape[2:], x.dtype) for _ in range(3))
    for band in range(block_idx(), len(x), block_num()):
        trips = x.shape[1] - is_causal * 2 * band
        ptojax.TEXPANDS(total, band)
        TLOAD(buffers[0], x[band, 0])
        for trip in range(trips):
            if trip + 1 < trips:
                TLOAD(buffers[1 - trip % 2], x[band, trip + 1])
            TMULS(total, total, 0.5)
            TADD(total, total, buffers[trip % 2])
            TSTORE(out[band, trip], total)


@ptojax.kernel
def overlap_add(x, out):
    tile = Tile(x.shape[1:], x.dtype)
    for i in range(len(x)):
        TLOAD(tile, x[i])
        TSTORE(out[i : i + 2], tile, atomic="add")


@ptojax.kernel
def sums_of_products(a, b, out):
    left, right, product, total = (Tile(a.shape[1:], a.dtype) for _ in range(4))
    for i in range(len(a)):
        TLOAD(left, a[i])
        ptojax.TEXPANDS(total, 0)
        for j in range(len(b)):
            TLOAD(right, b[j])
            TMUL(product, left, right)
            TADD(total, total, product)
        TSTORE(out[i], total)


def test_running_sums_of_different_lengths(rng):
    x = rng.normal(size=(4, 12, 2, 16)).astype(np.float16)
    want = np.zeros_like(x)
    for band in range(4):
        total = np.float16(band)
        for trip in range(12 - 2 * band):
            want[band, trip] = total = total * np.float16(0.5) + x[band, trip]
    assert_same_bits(jax.jit(lambda x: fading_sums.on(cores=3)(x, np.zeros_like(want), True))(x)["out"], want)


def test_stores_that_half_overlap_add_up_in_order_and_pass_their_gradients_back(rng):
    x, out = rng.normal(size=(20, 2, 8)).astype(np.float32), rng.normal(size=(21, 8)).astype(np.float32)
    want = out.copy()
    for i in range(20):
        want[i : i + 2] += x[i]
    assert_same_bits(jax.jit(overlap_add)(x, out)["out"], want)
    slopes = pulled_back(lambda x, out: overlap_add(x, out)["out"], [x, out], want)
    assert (slopes[0] == np.stack([want[:-1], want[1:]], axis=1)).all() and (slopes[1] == want).all()


def test_a_carried_narrow_float_keeps_every_bit(rng):
    @ptojax.kernel
    def shifted(row):
        tile = Tile((1, 32), row.dtype)
        for left in range(0, 16 * 12, 16):
            TLOAD(tile, row[:, left : left + 32])
            TSTORE(row[:, left + 8 : left + 40], tile)

    row = random_values(rng, (1, 16 * 14), BF16)
    row.view(np.uint16)[0, 8:12] = 0x7F81, 0xFFFF, 0x0001, 0x8001
    want = row.copy()
    for left in range(0, 16 * 12, 16):
        want[:, left + 8 : left + 40] = want[:, left : left + 32].copy()
    assert_same_bits(jax.jit(shifted)(row)["row"], want)


def test_what_no_trip_waits_for_is_still_computed_trip_by_trip(rng):
    a, b = rng.integers(-9, 9, (2, 32, 16, 128)).astype(np.float32)
    run = compiled(sums_of_products).lower(a, b, a).compile()
    assert_same_bits(run(a, b, a)["out"], a * b.sum(axis=0) + np.float32(0))
    assert run.memory_analysis().temp_size_in_bytes < len(b) * a.nbytes / 4


def test_the_gradient_of_an_f16_tile_that_all_trips_share_adds_up_in_f32():
    a, b = np.ones((1, 1, 16), np.float16), np.ones((40, 1, 16), np.float16)

    @ptojax.kernel
    def scaled(a, b, out):
        factor, term, total = (Tile((1, 16), a.dtype) for _ in range(3))
        TLOAD(factor, a[0])
        TLOAD(total, b[0])
        for i in range(len(b)):
            TMULS(term, total, 0)
            TADD(term, term, factor)
            TMULS(total, term, 2048 if i == len(b) - 1 else 1)
            TSTORE(out[i], total)

    (slope,) = pulled_back(lambda a: scaled(a, b, b)["out"], [a], b)
    assert (slope == np.float16(2048 + 39)).all()


def test_a_refused_gradient_names_its_line_in_a_loop():
    @ptojax.kernel
    def punned(x, out):
        value, bits = Tile((1, 8), "f32"), Tile((1, 8), "i32")
        ptojax.TRESHAPE(bits, value)
        TLOAD(value, x)
        for _ in range(12):
            TMUL(value, value, value)
            ptojax.TADDS(bits, bits, 1)  # here
        TSTORE(out, value)

    with pytest.raises(ptojax.PtoError, match=f":{line_of(punned, '# here')}: no gradient can pass here"):
        jax.grad(lambda x: punned(x, x)["out"].sum())(np.ones((1, 8), np.float32))


@pytest.mark.parametrize(
    ("kernel", "shapes"),
    [
        (fading_sums.on(cores=2), lambda n: [(3, n, 1, 8)] * 2),
        (lambda x, out: fading_sums.on(cores=3)(x, out, True), lambda n: [(n // 2, n, 1, 8)] * 2),
        (overlap_add, lambda n: [(n, 2, 8), (n + 1, 8)]),
    ],
    ids=["preloading", "causal", "atomic"],
)
def test_the_jaxpr_does_not_grow_with_the_trips(kernel, shapes):
    few, many = (jax.make_jaxpr(kernel)(*(ShapeDtypeStruct(x, np.float32) for x in shapes(n))) for n in (16, 48))
    assert str(many).count(" = ") <= str(few).count(" = ")


@pytest.mark.parametrize(
    "problem",
    [
        lambda n: gemm.problem(m=40, k=128 * n + 8, n=32, tile_m=32, tile_n=32, tile_k=32),
        lambda n: flash_attention.problem(m=32, n=32 * n + 8, k=32, tile_m=32, tile_n=32),
    ],
    ids=["gemm", "flash_attention"],
)
def test_the_plans_of_the_reference_kernels_do_not_grow_with_the_trips(problem, monkeypatch):
    class PlannedError(Exception):
        pass

    def stop(plan):
        raise PlannedError(sum(len(x.groups) if isinstance(x, Loop) else 1 for x in plan.groups))

    def groups(trips):
        kernel, given = problem(trips)
        given |= {name: np.zeros(x.shape, x.dtype) for name, x in given.items() if isinstance(x, ShapeDtypeStruct)}
        with pytest.raises(PlannedError) as planned:
            kernel.on(engine="graph")(**given)
        return planned.value.args[0]

    monkeypatch.setattr(graph, "compiled", stop)
    assert groups(24) <= groups(12)


def chain(kinds):
    return [Item(kind, 1, ((position - 1, 0),) if position else ()) for position, kind in enumerate(kinds)]


@pytest.mark.parametrize(
    ("kinds", "want"),
    [
        ("x" + "ab" * 4, []),
        ("x" + "ab" * 9 + "a", [Repeat(1, 2, 9)]),
        ("x" + ("a" * 9 + "b") * 20, [Repeat(1, 10, 20)]),
        ("x" + ("a" * 19 + "b") * 3, [Repeat(1, 1, 19), Repeat(21, 1, 19), Repeat(41, 1, 19)]),
    ],
    ids=["short", "long", "outer", "inner"],
)
def test_which_repeats_are_folded(kinds, want):
    assert find_repeats(chain(kinds)) == want
