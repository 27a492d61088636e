"""Estimates from some blocks and some trips, against those from whole traces."""

import random

import jax
import numpy as np
import pytest

import ptojax
from ptojax import SYNCALL, TEXP, TLOAD, TSTORE, PtoError, Tile, block_idx, cost
from ptojax.launch import sampling
from ptojax.launch.survey import Survey
from ptojax.trace.loops import Loop, find_loops
from support.sampled import X, pipelined, placed, side_by_side, unplaced

CHIP = cost.chip("910B1")


def sample_of(kernel, *args, **kwargs):
    """As few blocks as a ranking records."""
    return sampling.surveyed(kernel, args, kwargs, Survey(CHIP, 0, 10**6))


def assert_agrees(kernel, *args, cache="warm", **kwargs):
    sample, whole = sample_of(kernel, *args, **kwargs), cost.price(kernel.trace(*args, **kwargs), CHIP, cache=cache)
    estimate = sampling.priced_from(sample, CHIP, cache, 10**6)
    assert estimate.device_us == pytest.approx(whole.device_us, rel=0.01)
    assert estimate.pipes == pytest.approx(whole.pipes, abs=0.02)
    return len(sample.copies), size_of(estimate)


def size_of(estimate):
    return sum(len(part.graph.trace.instrs) for part in estimate._parts)


def shares(count, cores, cut):
    return {
        "even": lambda block: count,
        "remainder": lambda block: count + (block < cut),
        "idle": lambda block: count * (block <= cut),
        "short tail": lambda block: count if block < cores - 1 else count // 3,
        "long tail": lambda block: count * (1 + (block == cores - 1)),
        "first": lambda block: count * (1 + (block == 0)),
        "parity": lambda block: count + count // 2 * (block % 2),
        "thirds": lambda block: count * (1 + (block % 3 == cut % 3)),
        "quarters": lambda block: count * (1 + (block % 4 == cut % 4)),
        "causal": lambda block: 1 + 2 * count * block // cores,
        "tent": lambda block: 1 + 4 * count * min(block, cores - block) // cores,
    }


@pytest.mark.parametrize("seed", range(22))
def test_a_random_launch_agrees_with_its_whole_trace(seed):
    draw = random.Random(seed)
    kernel, cores, depth = draw.choice([unplaced, placed, pipelined]), draw.choice([1, 7, 20, 48, 60]), 1 + seed % 4
    count = max(300 // cores, 3)
    odd, trips = draw.randrange(count), list(shares(count, cores, draw.randrange(cores)).values())[seed % 11]
    inners = [lambda trip: 2, lambda trip: 1 + 40 * (trip == odd), lambda trip: 1 + 4 * trip // count]
    settings = {"trips": trips, "inner": draw.choice(inners), "rows": draw.choice([8, 64]), "buffers": depth}
    assert_agrees(kernel.on("a2a3", cores), X, X, cache=draw.choice(["warm", "cold"]), **settings)


@pytest.mark.parametrize(("share", "most"), [("even", 4), ("remainder", 6), ("idle", 10), ("parity", 8)])
def test_like_cores_are_not_all_recorded(share, most):
    assert assert_agrees(unplaced.on("a2a3", 48), X, X, shares(12, 48, 29)[share])[0] <= most


@pytest.mark.parametrize("tiles", [30, 70, 480, 481, 482, 527])
def test_the_size_of_a_result_tells_how_many_cores_have_one_more_tile(tiles):
    @ptojax.kernel
    def copy(x, out):
        tile = Tile((64, 64), "f32")
        for top in range(64 * block_idx(), len(x), 64 * 48):
            TLOAD(tile, x[top : top + 64])
            TSTORE(out[top : top + 64], tile)

    x = jax.ShapeDtypeStruct((64 * tiles, 64), np.float32)
    assert sample_of(copy.on("a2a3", 48), x, x).instructions == 2 * tiles
    assert assert_agrees(copy.on("a2a3", 48), x, x, cache="cold")[0] == 3 or tiles == 481


def test_work_that_grows_with_the_core_is_recorded_whole():
    assert assert_agrees(unplaced.on("a2a3", 96), X, X, lambda block: 1 + min(block, 96 - block) // 4)[0] == 48
    assert assert_agrees(unplaced.on("a2a3", 24), X, X, lambda block: 1 + block)[0] == 24


def test_a_lone_busy_core_is_found_where_every_block_is_cheap_to_record():
    kernel, arguments = unplaced.on("a2a3", 48), (X, X, lambda block: 90 if block == 17 else 9)
    assert sampling.estimate(kernel, arguments, {}).cycles == pytest.approx(kernel.cost(*arguments).cycles, rel=0.005)


@pytest.mark.parametrize(
    ("kernel", "settings", "most"),
    [
        (unplaced, {"buffers": 0}, 200),
        (placed, {"buffers": 3}, 300),
        (pipelined, {"buffers": 8, "products": 4}, 1500),
    ],
)
def test_one_block_is_priced_from_a_few_trips(kernel, settings, most):
    assert assert_agrees(kernel.on("a2a3"), X, X, lambda block: 401, **settings)[1] <= most


def test_loops_within_loops_are_shortened_too():
    assert assert_agrees(placed.on("a2a3"), X, X, lambda block: 14, buffers=1, inner=lambda trip: 1000)[1] < 1000


def test_a_loop_that_other_work_hides_at_first_still_counts():
    assert_agrees(side_by_side.on("a2a3"), X, X, 60, 900)


@pytest.mark.parametrize("meeting", ["each trip", "signal"])
def test_blocks_that_meet(meeting):
    trips = (lambda block: 40) if meeting == "each trip" else (lambda block: 50 if block < 5 else 10)
    assert assert_agrees(unplaced.on("a2a3", 24), X, X, trips, meeting=meeting)[0] < 12


def test_blocks_that_meet_need_room_on_the_chip():
    with pytest.raises(PtoError, match="wait for each other"):
        unplaced.on("a2a3", 60, max_instructions=500).cost(X, X, lambda block: 4, meeting="each trip")


@ptojax.kernel
def steered(counts, x, relays):
    if relays:
        counts.set_value(block_idx(), 3 + 30 * (block_idx() == 8))
        SYNCALL()
    tile = Tile((8, 64), "f32")
    for _ in range(counts.get_value(block_idx() - (relays and block_idx() > 0))):
        TLOAD(tile, x[:8])
        TEXP(tile, tile)


@pytest.mark.parametrize("relays", [False, True])
def test_cores_that_follow_data_are_all_recorded(relays):
    counts = np.where(np.arange(16) == 9, 40, 3).astype(np.int32)
    assert assert_agrees(steered.on("a2a3", 16), counts, np.zeros((8, 64), np.float32), relays)[0] == 16


def test_only_a_launch_beyond_the_limit_is_sampled():
    calls = []
    arguments = X, X, lambda block: calls.append(block) or 40
    whole = unplaced.on("a2a3", 48, max_instructions=48 * 120).cost(*arguments)
    assert not whole.is_sampled and len(whole.timeline) >= 48 * 120 and calls == list(range(48))
    calls.clear()
    sampled = unplaced.on("a2a3", 48, max_instructions=1000).cost(*arguments)
    assert sampled.is_sampled and sampled.cores == 48 and len(calls) == 4
    assert sampled.cycles == pytest.approx(whole.cycles, rel=0.005)
    assert [x.number for x in sampled.lines[:1]] == [x.number for x in whole.lines[:1]]
    assert unplaced.on("a2a3", 48, max_instructions=48 * 120 - 1).cost(*arguments).is_sampled


def test_a_launch_that_fits_is_whole_though_its_first_block_is_long():
    estimate = unplaced.on("a2a3", 48, max_instructions=1000).cost(X, X, lambda block: 1 if block else 200)
    assert not estimate.is_sampled


def test_a_sample_is_a_function_of_the_chip():
    def cycles(clock, limit):
        kernel = placed.on("a2a3", 8, max_instructions=limit)
        return kernel.cost(X, X, lambda block: 100, chip=CHIP.replace(clock_mhz=clock)).cycles

    clocks = np.array([900.0, 1800.0])
    assert jax.vmap(lambda x: cycles(x, 1000))(clocks) == pytest.approx([cycles(x, 10**6) for x in clocks], rel=0.01)


@pytest.mark.parametrize(
    ("trips", "message"),
    [(lambda block: 10**9, "over 2000 instructions"), (lambda block: 10 * block, "differ too much")],
)
def test_what_cannot_be_sampled_is_refused(trips, message):
    with pytest.raises(PtoError, match=f"{message}.*max_instructions="):
        unplaced.on("a2a3", 48, max_instructions=2000).cost(X, X, trips)


def test_a_sample_is_never_reused_as_a_trace():
    kernel = ptojax.kernel(lambda x: [TLOAD(Tile((8, 64), "f32"), x[:8]) for _ in range(20)] and None)
    kernel = kernel.on("a2a3", 48, reuse=True)
    assert not sample_of(kernel, X).is_complete and len(kernel.trace(X).instrs) == 48 * 20


def test_the_outermost_loop_is_found():
    symbols = np.array([7, 8, *([1, 2] * 5 + [3]) * 6, 9], np.uint64)
    assert find_loops(symbols, lambda loop: loop) == [Loop(2, 11, 6)]
    assert find_loops(symbols, lambda x: x if x.period < 11 else None) == [Loop(2 + 11 * n, 2, 5) for n in range(6)]


def test_a_workspace_larger_than_its_use_misses_as_in_the_whole_trace():
    @ptojax.kernel
    def halves(work):
        tile, half, top = Tile((64, 64), "f32"), Tile((32, 64), "f32"), 64 * block_idx()
        for _ in range(4):
            TLOAD(tile, work[top : top + 64])
            TLOAD(half, work[top + 32 : top + 64])

    kernel = halves.on("a2a3", 48)
    sampled = sampling.priced_from(sample_of(kernel, X), CHIP, "cold", 10**6)
    assert sampled.is_sampled and sampled.memory_bytes == pytest.approx(
        kernel.cost(X, chip=CHIP, cache="cold").memory_bytes
    )
