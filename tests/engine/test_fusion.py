"""Fused blocks and loops give the bits of steps run one by one, in few calls."""

import jax
import numpy as np
import pytest

import ptojax
from fuzz.loops import looping_program
from ptojax import TADD, TADDS, TLOAD, TMUL, TSTORE, Tile, block_idx, block_num
from ptojax.engine.step.stretches import LOAD, MOVE, STORE, stretches
from ptojax.kernels import gemm
from support import Compilations, assert_same_bits, line_of, one_nan, random_values
from support.fusion import fusing, threading_blocks


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        count, first = map(metafunc.config.getoption, ("programs", "first_seed"))
        metafunc.parametrize("seed", range(first, first + count // 8))


def assert_same_either_way(kernel, *args, **kwargs):
    with fusing(everything=False):
        want = kernel(*args, **kwargs)
    with fusing(everything=True) as trips, threading_blocks():
        got = kernel(*args, **kwargs)
    for name in want:
        assert_same_bits(got[name], want[name])
    return trips


def test_random_loops(seed):
    kernel, arguments = looping_program(seed)
    assert_same_either_way(kernel, *arguments)


def test_the_cube_with_tails(rng):
    kernel, arguments = gemm.problem(200, 700, 130, tile_m=64)
    filled = jax.tree.map(lambda x: rng.normal(size=x.shape).astype(x.dtype) if hasattr(x, "shape") else x, arguments)
    assert assert_same_either_way(kernel.on(cores=2), **filled)


@ptojax.kernel
def prefetching(x, out):
    """Two buffers, a load that runs one trip ahead, a scalar that changes, and a tail."""
    buffers, total = [Tile((4, 32), x.dtype) for _ in range(2)], Tile((4, 32), x.dtype)
    tops = range(4 * block_idx(), len(x), 4 * block_num())
    rows = [slice(top, min(top + 4, len(x))) for top in tops]
    TLOAD(buffers[0], x[rows[0]])
    for trip, band in enumerate(rows):
        tile, ahead = buffers[trip % 2], buffers[1 - trip % 2]
        if trip + 1 < len(rows):
            ahead.set_valid(*x[rows[trip + 1]].shape)
            TLOAD(ahead, x[rows[trip + 1]])
        total.set_valid(*tile.valid)
        TADDS(total, tile, band.start)
        TADD(total, total, tile)
        TSTORE(out[band], total)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64])
def test_double_buffers_and_tails_share_one_loop(dtype, rng):
    x = random_values(rng, (4 * 90 + 3, 32), dtype)
    with fusing(everything=True) as trips, Compilations() as compilations:
        got = prefetching.on(cores=3)(x, np.zeros_like(x))["out"]
    assert_same_bits(got, one_nan(x + (np.arange(len(x))[:, None] // 4 * 4).astype(dtype) + x))
    assert sum(trips) == 91 and len(trips) <= 9 and compilations.count == 1


@pytest.mark.parametrize("back, calls", [(0, 1), (1, 24), (3, 8)])
def test_a_trip_sees_what_earlier_trips_stored(back, calls, rng):
    @ptojax.kernel
    def running(x):
        a, b = Tile((2, 8), "i32"), Tile((2, 8), "i32")
        for left in range(24, x.shape[1], 8):
            TLOAD(a, x[:, left : left + 8])
            TLOAD(b, x[:, left - 8 * back : left - 8 * back + 8])
            TADD(a, a, b)
            TSTORE(x[:, left : left + 8], a)

    x = rng.integers(99, size=(2, 27 * 8), dtype=np.int32)
    want = x.copy()
    for column in range(24, x.shape[1]):
        want[:, column] += want[:, column - 8 * back]
    with fusing(everything=True) as trips:
        assert_same_bits(running(x)["x"], want)
    assert len(trips) == calls


def test_an_error_inside_a_loop_names_its_line():
    @ptojax.kernel
    def lookup(table, indices, out):
        values, where, found = Tile((1, 8), "f32"), Tile((1, 8), "i32"), Tile((1, 8), "f32")
        TLOAD(values, table)
        for row in range(len(out)):
            TLOAD(where, indices[row])
            ptojax.TGATHER(found, values, where, Tile((1, 8), "i32"))
            TMUL(found, found, found)
            TSTORE(out[row], found)

    table, indices = np.arange(8, dtype=np.float32), np.arange(160, dtype=np.int32).reshape(20, 8) * 3 % 8
    with fusing(everything=True) as trips:
        assert_same_bits(lookup(table, indices, 0 * table[indices])["out"], table[indices] ** 2)
        indices[13, 5] = 8
        with pytest.raises(ptojax.PtoError, match=rf"(?s):{line_of(lookup, 'TGATHER')}: out-of-bounds error: TGATHER"):
            lookup(table, indices, np.zeros((20, 8), np.float32))
    assert trips == [20, 20]


def test_a_long_launch_is_fused_unasked_and_compiles_once(rng):
    @ptojax.kernel
    def cubed(x, out):
        a, b = Tile((3, 24), "i32"), Tile((3, 24), "i32")
        for top in range(0, len(x), 3):
            TLOAD(a, x[top : top + 3])
            TMUL(b, a, a)
            TADDS(b, b, 1)
            TMUL(b, b, a)
            TSTORE(out[top : top + 3], b)

    with Compilations() as compilations:
        for rows in (3000, 300):
            x = rng.integers(99, size=(rows, 24), dtype=np.int32)
            assert_same_bits(cubed(x, x)["out"], x**3 + x)
    assert compilations.count == 1


def test_what_is_printed_stays_in_order(capsys):
    @ptojax.kernel
    def counting(x):
        tile = Tile((1, 8), "i32")
        TLOAD(tile, x)
        for _ in range(6):
            TADDS(tile, tile, 1)
            TADD(tile, tile, tile)
            ptojax.TPRINT(tile)

    with fusing(everything=True) as trips:
        counting(np.zeros(8, np.int32))
    lasts = [line.split()[-1] for line in capsys.readouterr().out.splitlines() if not line.startswith("TPRINT")]
    assert lasts == ["2", "6", "14", "30", "62", "126"] and trips == [1] * 6


def test_a_loop_is_cut_between_a_store_and_the_next_load():
    before, trip, after = [LOAD, MOVE], [LOAD, 0, MOVE, 1, STORE], [2, STORE]
    assert stretches(np.array(before + 3 * trip + after)) == [(0, 2), (2, 7), (7, 12), (12, 17), (17, 19)]
