"""SIMT functions in PyPTO Pro, against the same steps taken thread by thread in Python."""

import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from support.vf import pl

Ints, Floats = (pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], dtype] for dtype in (pl.DT_INT32, pl.DT_FP32))


@pl.simt.function
def first_divisor(n: pl.DT_INT32) -> pl.DT_INT32:
    for d in pl.range(2, n):
        if n % d == 0:
            return d
    return -1


@pl.simt.function
def clamped(n, most):
    if n > most:
        return most
    return n


@pl.vector_function(mode="simt", max_threads=64)
def diverge(x, out, count: pl.DT_UINT32):
    t = pl.simt.linear_thread_idx()
    if t >= count:
        return
    n, steps = x[0, t], 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    out[0, t] = steps
    total = 0
    for i in pl.range(t):
        if i % 3 == 0:
            continue
        for j in pl.range(0, 9, 2):
            if j > i:
                break
            total += j
        if total > 100:
            break
    out[1, t] = total
    out[2, t] = first_divisor(x[0, t])
    out[3, t] = clamped(t - 20, 7) if t + 1 < count and x[0, t + 1] > 30 else -(pl.simt.thread_idx().y + 0)


@pl.jit
def diverging(x: Ints, out: Ints, count: pl.DT_UINT32):
    with pl.section_vector():
        diverge[7, 3, 2](x, out, count)


def diverged(x, t):
    n, steps, total = x[t], 0, 0
    while n != 1:
        n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
    for i in (i for i in range(t) if i % 3):
        if total <= 100:
            total += sum(j for j in range(0, 9, 2) if j <= i)
    divisor = next((d for d in range(2, x[t]) if x[t] % d == 0), -1)
    return steps, total, divisor, min(t - 20, 7) if t + 1 < len(x) and x[t + 1] > 30 else -(t // 7 % 3)


def test_each_thread_takes_its_own_way():
    x, out = np.random.default_rng(0).integers(1, 60, (2, 1, 40), np.int32), np.full((4, 42), 99, np.int32)
    expected = np.stack([out, out])
    expected[:, :, :40] = [np.transpose([diverged(row[0].tolist(), t) for t in range(40)]) for row in x]
    kernel = diverging.on()
    printed = ptojax.parse(kernel.trace(x[0], out, 40).assembly())
    np.testing.assert_array_equal(printed(x[0], out, 40)["out"], expected[0])
    assert kernel.check(x[0], out, 40) == []
    np.testing.assert_array_equal(jax.jit(jax.vmap(lambda x: kernel(x, out, 40)["out"]))(x), expected)


@pl.vector_function(mode="simt", max_threads=96)
def collide(keys, x, sums, found, tile):
    t = pl.simt.linear_thread_idx()
    key = keys[0, t]
    found[0, t] = pl.simt.atomic_add(sums[0, key], x[0, t])
    pl.simt.atomic_max(sums, [1, key], x[0, t])
    sums[2, key] = x[0, t]
    tile[0, t] = x[0, t]
    pl.simt.syncthreads()
    found[1, t] = tile[0, 69 - t]
    if t % 3 != 0:
        found[2, t] = pl.simt.warp_reduce_max(x[0, t])
        found[3, t] = pl.simt.warp_shfl_down(x[0, t], 1, 16)
        found[4, t] = pl.simt.popcount(pl.simt.warp_ballot(x[0, t] > 0))


@pl.jit
def colliding(keys: Ints, x: Floats, sums: Floats, found: Floats):
    tile = pl.make_tile(pl.TileType([1, 72], pl.DT_FP32), addr=0)
    with pl.section_vector():
        pl.simt.launch(collide, threads=70, args=(keys, x, sums, found, tile))


def test_threads_that_collide_go_in_order_and_warps_work_together():
    rng = np.random.default_rng(1)
    keys, x = rng.integers(0, 5, (1, 70), np.int32), rng.standard_normal((1, 70), np.float32)
    sums, found = np.zeros((3, 5), np.float32), np.zeros((5, 70), np.float32)
    results = ptojax.parse(colliding.on().trace(keys, x, sums, found).assembly())(keys, x, sums, found)
    for t, (key, value) in enumerate(zip(keys[0], x[0], strict=True)):
        found[:2, t], sums[:, key] = (
            (sums[0, key], x[0, 69 - t]),
            (sums[0, key] + value, max(sums[1, key], value), value),
        )
        warp = [u for u in range(70) if u // 32 == t // 32 and u % 3]
        if t % 3:
            found[2:, t] = x[0, warp].max(), x[0, t + (t + 1 in warp and t % 16 < 15)], (x[0, warp] > 0).sum()
    np.testing.assert_array_equal(results["sums"], sums)
    np.testing.assert_array_equal(results["found"], found)


@pl.vector_function(mode="simt", max_threads=8)
def weigh(x, picks, out, scale):
    for i in pl.range(pl.simt.block_idx().x * 8 + pl.simt.linear_thread_idx(), x.shape[1], pl.simt.grid_dim().x * 8):
        value = x[0, picks[0, i]]
        if value > 0:
            value = pl.simt.sqrt(value)
        pl.simt.atomic_add(out[0, i % 2], value * scale)


@pl.jit
def weighing(x: Floats, picks: Ints, out: Floats, scale: pl.DT_FP32):
    with pl.section_vector():
        weigh[8](x, picks, out, scale)


def test_gradients_pass_through_loops_gathers_and_atomics():
    rng = np.random.default_rng(2)
    x, picks = rng.standard_normal((1, 37), np.float32), rng.integers(0, 37, (1, 37), np.int32)

    def loss(x, scale):
        return weighing.on(cores=2)(x, picks, np.zeros((1, 2), np.float32), scale)["out"][0] @ jnp.array([1.0, 3.0])

    by_x, by_scale = jax.jit(jax.grad(loss, (0, 1)))(x, 0.5)
    taken, weights = x[0, picks[0]], np.resize([1, 3], 37)
    roots = np.sqrt(abs(taken))
    np.testing.assert_allclose(
        by_x[0], np.bincount(picks[0], 0.5 * weights * np.where(taken > 0, 0.5 / roots, 1), 37), 1e-5
    )
    np.testing.assert_allclose(by_scale, weights @ np.where(taken > 0, roots, taken), 1e-5)
    assert weighing.on(cores=2).check(x, picks, np.zeros((1, 2), np.float32), 0.5) == []


@pl.vector_function(mode="simt", max_threads=1)
def halve(x, picks):
    value = x[0, picks[0, 0]]
    while value > 1:
        value = value / 2
    x[0, 0] = value


@pl.jit
def halving(x: Floats, picks: Ints):
    with pl.section_vector():
        halve[1](x, picks)


def test_what_only_running_finds():
    kernel, x, line = halving.on(), np.float32([[6, np.inf], [0, 0]]), halve.start.number
    assert kernel(x, np.int32([[0]]))["x"][0, 0] == 0.75
    for outside in (2, -1):
        with pytest.raises(PtoError, match=f":{line + 2}: out-of-bounds error: a thread of halve indexes outside x"):
            kernel(x, np.int32([[outside]]))
    with pytest.raises(PtoError, match=f":{line + 3}: the loops of halve make over 262144 trips"):
        kernel(x, np.int32([[1]]))
    assert np.isnan(jax.jit(kernel)(x, np.int32([[2]]))["x"]).all()
    with pytest.raises(PtoError, match=f":{line + 3}: no gradient can pass here: the trips of this loop"):
        jax.grad(lambda x: kernel(x, np.int32([[0]]))["x"][0, 0])(x)
    with pytest.raises(PtoError, match="SIMT is Ascend 950 only"):
        halving.on("a2a3")(x, np.int32([[0]]))


HEAD = """\
from support.vf import pl
@pl.vector_function(mode="simt", max_threads=64)
def body(x, tile):
    t = pl.simt.linear_thread_idx()
    {}
@pl.jit
def kernel(x: pl.Tensor[[2, 64], pl.DT_FP32]):
    tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
    with pl.section_vector():
        {}
"""


@pytest.mark.parametrize(
    ("body", "launch", "message"),
    [
        ("pass", "body[65](x, tile)", "10: body is launched with 65 threads, which is over the 64"),
        ("pass", "body[4, 0](x, tile)", "10: a launch takes one to three positive counts"),
        ("pass", "body(x, tile)", "10: body is a SIMT function, so it must be launched"),
        ("pass", "body[1](x, 'a')", "10: tile must be a tile, a tensor or a number"),
        ("pass", "pl.simt.lane_id()", "10: pl.simt.lane_id works only inside a SIMT function"),
        ("pl.add(tile, tile, tile)", "body[1](x, tile)", "5: pl.add is not supported in a SIMT function"),
        ("body[1](x, tile)", "body[1](x, tile)", "5: body is not supported in a SIMT function"),
        ("x[t] = 1", "body[1](x, tile)", "5: x is 2x64, so it takes 2 indices, not 1"),
        ("x[0, 0.5] = 1", "body[1](x, tile)", "5: an index must be an integer"),
        ("pl.simt.exp(t)", "body[1](x, tile)", "5: pto.exp takes f16, bf16 or f32, not i32"),
        ("pl.simt.warp_shfl(t, 0, t)", "body[1](x, tile)", "5: the width of a shuffle must be a constant"),
        ("print(t)", "body[1](x, tile)", "5: print is not supported in a SIMT function"),
        ("if t: y = 1\n    x[0, 0] = y", "body[1](x, tile)", "6: y is not one number for all threads here"),
        ("y = 0\n    while y < t: y += x[0, t]", "body[1](x, tile)", "6: y is i64 before this loop, so it cannot"),
        ("return t", "body[1](x, tile)", "2: body is launched, so it cannot return a value"),
    ],
)
def test_mistakes_name_their_line(tmp_path, body, launch, message):
    (path := tmp_path / "mistaken.py").write_text(HEAD.format(body, launch))
    with pytest.raises(PtoError, match=f"mistaken.py:{message}"):
        runpy.run_path(str(path))["kernel"].on().trace(np.zeros((2, 64), np.float32))
