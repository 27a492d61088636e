"""`cost.rank`, against pricing each combination whole."""

import inspect
from itertools import product

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TADD, TASSIGN, TEXP, TEXPANDS, TLOAD, TSTORE, PtoError, Tile, block_idx, cost
from ptojax.kernels import gemm
from support.sampled import X, placed, unplaced

WIDTH = 64
SIZE = 4 * WIDTH
SHAPES = []
SHAPES.append((SIZE // 64, WIDTH))
SPARE = 1


def shape():
    return SHAPES[0]


@ptojax.kernel
def by_constants(x):
    tile = Tile(shape(), "f32")
    TEXP(tile, tile)


@ptojax.kernel
def by_parameters(x, rows, columns):
    tile = Tile((rows, columns), "f32")
    TEXP(tile, tile)


@ptojax.kernel
def overlapping(x, out, step, culprit=None):
    tile, top = Tile((8, 64), "f32"), block_idx() * step - 4 * (block_idx() == culprit)
    for _ in range(4 + step):
        TLOAD(tile, x[:8])
    TSTORE(out[top : top + 8], tile)


@ptojax.kernel
def excused(x, rows):
    tile = Tile((rows, 64), "f32")
    TASSIGN(tile, 0)
    TLOAD(tile, x[:rows])
    TADD(tile, tile, tile)  # ptojax: ignore[race, uninitialized]


def line_with(kernel, text):
    lines, first = inspect.getsourcelines(kernel._function)
    return first + next(number for number, line in enumerate(lines) if text in line)


def cycles_by_settings(ranking):
    return {tuple(x.settings.values()): x.cycles for x in ranking}


def test_a_ranking_agrees_with_whole_traces_and_its_winner_is_whole():
    def make(rows, buffers):
        return placed, {"x": X, "out": X, "trips": lambda block: 160 // rows, "rows": rows, "buffers": buffers}

    grid = {"rows": [8, 32], "buffers": [1, 2], "cores": [6, 24]}
    ranking, expected = cost.rank(make, grid, chip="910B2", cache="cold"), {}
    for rows, buffers, cores in product(*grid.values()):
        kernel, arguments = make(rows, buffers)
        expected[rows, buffers, cores] = kernel.on("a2a3", cores).cost(**arguments, chip="910B2", cache="cold").cycles
    assert cycles_by_settings(ranking) == pytest.approx(expected, rel=0.005)
    (settings, estimate), last = ranking[0], ranking[-1]
    assert estimate.cycles == expected[tuple(settings.values())] == min(expected.values()) and estimate.timeline
    assert last.estimate.is_sampled and not ranking.set_aside
    lines = repr(ranking).splitlines()
    assert lines[0] == "On 910B2 (a2a3):" and lines[2].split()[:4] == ["1", *map(str, settings.values())]


def test_the_ways_to_call_it():
    kernel, grid = by_parameters.on("a2a3"), {"rows": [8, 16]}
    expected = {(rows,): kernel.cost(X, rows, 64).cycles for rows in (8, 16)}
    for ranking in (
        cost.rank(kernel, grid, X, columns=64),
        cost.rank(kernel, X, grid=grid, columns=64, whole=True),
        cost.rank(by_parameters, x=X, rows=range(8, 17, 8), columns=64, cores=1, chip="910B1"),
        cost.rank(lambda rows: (kernel, (X, rows, 64)), grid),
        cost.rank(lambda **point: (kernel, {"x": X, "columns": 64} | point), grid),
        cost.rank(lambda: kernel, grid, X, columns=64),
    ):
        assert cycles_by_settings(ranking) == expected


def test_errors_are_set_aside_with_their_lines():
    ranking = cost.rank(placed.on("a2a3", 12), {"forgets": [True, False], "rows": [8, 1024]}, X, X, lambda block: 30)
    assert [x.settings for x in ranking] == [{"forgets": False, "rows": 8}]
    assert [x.reason.split()[0] for x in ranking.set_aside] == ["race", "capacity", "capacity"]
    assert f"sampled.py:{line_with(placed, 'TLOAD')}" in ranking.set_aside[0].reason
    assert "Set aside:\n  forgets=True rows=8  race error" in str(ranking)
    assert not cost.rank(placed, {"rows": [8, 16]}, X, X, lambda block: 3, forgets=True)
    assert len(cost.rank(excused, {"rows": [8, 16]}, X)) == 2


def test_a_kernel_or_its_maker_may_refuse_some_settings():
    def make(rows):
        assert rows < 32, "too tall"
        return by_parameters, (X, rows, 64)

    ranking = cost.rank(make, {"rows": [8, 32]})
    assert len(ranking) == 1 and ranking.set_aside[0].reason.startswith("AssertionError: too tall")


@pytest.mark.parametrize(("culprit", "left"), [(None, [8, 16]), (13, [16])])
def test_races_between_blocks_are_found(culprit, left):
    ranking = cost.rank(overlapping.on("a2a3", 48), {"step": [4, 8, 16]}, X, X, culprit=culprit)
    assert [x.settings["step"] for x in ranking] == left
    assert all(x.reason.startswith("race") for x in ranking.set_aside)


def test_a_winner_that_belies_its_sample_has_all_recorded_whole():
    kernel, trips = unplaced.on("a2a3", 48), lambda block: 60 if block == 17 else 6
    ranking = cost.rank(kernel, {"rows": [8, 16, 32]}, X, X, trips)
    assert cycles_by_settings(ranking) == {(rows,): kernel.cost(X, X, trips, rows).cycles for rows in (8, 16, 32)}


def test_a_modules_constants_vary_with_all_that_follows_from_them():
    ranking = cost.rank(by_constants, {"WIDTH": [64, 128]}, X)
    assert (WIDTH, SHAPES) == (64, [(4, 64)])
    assert cycles_by_settings(ranking) == {(x,): by_parameters.cost(X, x // 16, x).cycles for x in (64, 128)}


def test_a_huge_reference_kernel_is_ranked_too():
    ranking = cost.rank(gemm.problem, {"tile_n": [128, 256]}, m=65536, k=65536, n=65536, cores=32)
    assert len(ranking) == 2 and ranking[0].is_sampled


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cost.rank(by_constants, {"SPARE": [1, 2]}, X), "no parameter or constant 'SPARE'; it has x, .*WIDTH"),
        (lambda: cost.rank(by_constants, X), "needs a grid"),
        (lambda: cost.rank(by_constants, {"WIDTH": 64}, X), "list of values"),
        (lambda: cost.rank(by_constants, {"WIDTH": []}, X), "no value"),
        (lambda: cost.rank(by_constants, {"WIDTH": [64]}, X, WIDTH=64), "given twice"),
        (lambda: cost.rank(by_constants, {"a": range(99), "b": range(99)}), "the limit is 4096"),
        (lambda: cost.rank(by_constants, {"WIDTH": [64]}), "missing a required argument"),
        (lambda: cost.rank(lambda rows: rows, {"rows": [1, 2]}), "must return a Kernel"),
        (lambda: cost.rank(lambda point: by_constants, {"rows": [1]}), "the grid has no 'point'"),
        (lambda: cost.rank(by_constants, X, WIDTH=[64], chip=cost.chip("A3").replace(clock_mhz=np.ones(2))), "batch"),
        (lambda: cost.rank("gemm", {"m": [1]}), "takes a Kernel"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(PtoError, match=message):
        call()


def test_a_race_between_blocks_far_apart_is_found_in_a_candidate_that_is_not_the_best():
    @ptojax.kernel
    def grid(out, rows):
        tile, top, left = Tile((rows, 64), "f32"), min(block_idx() // 8 * 8, 48 - rows), block_idx() % 8 * 64
        for _ in range(8):
            TEXPANDS(tile, 1.0)
        TSTORE(out[top : top + rows, left : left + 64], tile)

    ranking = cost.rank(grid.on("a2a3", 48), {"rows": [8, 10]}, jax.ShapeDtypeStruct((48, 512), np.float32))
    assert [x.settings["rows"] for x in ranking] == [8] and ranking.set_aside[0].reason.startswith("race")


def test_an_empty_ranking_says_why_it_has_no_best():
    with pytest.raises(IndexError, match=r"set aside.*capacity"):
        cost.rank(by_parameters, {"rows": [4096]}, X, columns=64)[0]
