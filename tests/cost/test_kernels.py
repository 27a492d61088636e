"""The cost of a launch: what overlaps, what waits, and what the cores share."""

import random
from itertools import pairwise

import jax
import numpy as np
import pytest

import ptojax
from ptojax import (
    SYNCALL,
    TABS,
    TASSIGN,
    TLOAD,
    TSTORE,
    PtoError,
    Tile,
    block_idx,
    core_kind,
    cost,
    get_buf,
    pipe_barrier,
    rls_buf,
    set_cross_core,
    set_flag,
    wait_cross_core,
    wait_flag,
)
from ptojax.frontends.pypto import language as pl
from ptojax.frontends.pypto.language import Vf as vf
from ptojax.isa.tile import INSTRUCTIONS
from ptojax.kernels import abs_sub, prelu
from ptojax.kernels.examples import example, signatures_of
from ptojax.targets import CHIPS
from support.cost import only, tensor

STAGES = only(load_start=100, vector_start=30, store_start=70)
X = tensor(64, 64)


def placed(count):
    tiles = [Tile((8, 64), "f32") for _ in range(count)]
    for number, tile in enumerate(tiles):
        TASSIGN(tile, 2048 * number)
    return tiles


@ptojax.kernel
def unplaced(x, out, buffers):
    tiles = [Tile((8, 64), "f32") for _ in range(buffers)]
    for step in range(8):
        tile, rows = tiles[step % buffers], slice(8 * step, 8 * step + 8)
        TLOAD(tile, x[rows])
        TABS(tile, tile)
        TSTORE(out[rows], tile)


@pytest.mark.parametrize(("buffers", "expected"), [(1, 8 * 200), (3, 8 * 100 + 30 + 70)])
def test_unplaced_tiles_overlap_as_far_as_their_buffers_allow(buffers, expected):
    estimate = unplaced.on("a2a3").cost(X, X, buffers, chip=STAGES)
    assert estimate.cycles == expected and estimate.bottleneck == "MTE2"
    assert estimate.pipes == {"MTE2": 800 / expected, "V": 240 / expected, "MTE3": 560 / expected}


@pytest.mark.parametrize(
    ("ordering", "expected"),
    [
        ("none", 100),
        ("flag", 130),
        ("event", 130),
        ("mutex", 130),
        ("barrier", 130),
        ("scalar", 130),
        ("own pipe", 100),
    ],
)
def test_placed_tiles_wait_only_as_they_are_told(ordering, expected):
    @ptojax.kernel
    def two_pipes(x):
        (tile,) = placed(1)
        if ordering == "mutex":
            get_buf("MTE2", 3)
        loaded = TLOAD(tile, x[:8])
        if ordering in ("flag", "scalar"):
            for signal in (set_flag, wait_flag):
                signal("MTE2", "V" if ordering == "flag" else "S", 0)
        elif ordering == "mutex":
            rls_buf("MTE2", 3)
            get_buf("V", 3)
        elif ordering in ("barrier", "own pipe"):
            pipe_barrier("ALL" if ordering == "barrier" else "MTE2")
        TABS(tile, tile, *[loaded] * (ordering == "event"))

    assert two_pipes.on("a2a3").cost(X, chip=STAGES).cycles == expected


def test_the_toolchain_orders_placed_tiles_by_their_bytes():
    @ptojax.kernel
    def two_pipes(x, used):
        tiles = placed(2)
        TLOAD(tiles[0], x[:8])
        TABS(tiles[used], tiles[used])

    kernel = two_pipes.on("a2a3")
    kernel._options = kernel._options._replace(is_synchronised_by_toolchain=True)
    assert [kernel.cost(X, used, chip=STAGES).cycles for used in (0, 1)] == [130, 100]


@pytest.mark.parametrize(("left", "expected"), [(0, 170), (32, 170), (64, 100)])
def test_a_load_waits_for_a_store_of_the_same_bytes(left, expected):
    @ptojax.kernel
    def through_memory(x):
        TSTORE(x[:, :64], Tile((8, 64), "f32"))
        TLOAD(Tile((8, 64), "f32"), x[:, left : left + 64])

    assert through_memory.on("a2a3").cost(tensor(8, 128), chip=STAGES).cycles == expected


def random_program(rng):
    """Work on three pipes, with flags between them."""
    steps, raised = [], []
    for _ in range(60):
        match rng.choice(["work", "work", "set", "wait"]):
            case "set":
                raised.append((*rng.sample(["MTE2", "V", "MTE3"], 2), rng.randrange(2)))
                steps.append(("set", raised[-1]))
            case "wait" if raised:
                steps.append(("wait", raised.pop(rng.randrange(len(raised)))))
            case _:
                steps.append((rng.choice(["MTE2", "V", "MTE3"]), rng.randint(1, 8)))
    return steps


def tick_by_tick(steps):
    """An independent simulation, in which a row of work takes one tick."""
    queues, flags, ticks = {"MTE2": [], "V": [], "MTE3": []}, [], 0
    for kind, detail in steps:
        if kind in queues:
            queues[kind] += ["work"] * detail
        else:
            queues[detail[kind == "wait"]].append((kind, detail))
    while True:
        for queue in list(queues.values()) * len(steps):
            if queue and queue[0] != "work" and (queue[0][0] == "set" or queue[0][1] in flags):
                kind, flag = queue.pop(0)
                (flags.append if kind == "set" else flags.remove)(flag)
        if not any(queues.values()):
            return ticks
        ticks += 1
        for queue in queues.values():
            if queue[:1] == ["work"]:
                queue.pop(0)


@ptojax.kernel
def following(x, steps):
    (tile,) = placed(1)
    for kind, detail in steps:
        if kind in ("set", "wait"):
            (set_flag if kind == "set" else wait_flag)(*detail)
            continue
        tile.set_valid(detail, 64)
        {"MTE2": lambda w: TLOAD(tile, w), "V": lambda w: TABS(tile, tile), "MTE3": lambda w: TSTORE(w, tile)}[kind](
            x[:detail]
        )


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_take_as_long_as_a_simulation_says(seed):
    steps, chip = (
        tuple(random_program(random.Random(seed))),
        only(load_byte=1 / 256, store_byte=1 / 256, unary_repeat=1),
    )
    estimate = following.on("a2a3").cost(X, steps, chip=chip)
    assert estimate.cycles == tick_by_tick(steps) == sum(line.cycles for line in estimate.lines)
    if seed < 2:
        assert jax.jit(lambda chip: estimate.on(chip).cycles)(chip) == tick_by_tick(steps)


def test_a_signal_takes_time_on_its_way_but_not_on_the_senders_pipe():
    @ptojax.kernel(mixed=True)
    def handing_over(x):
        if core_kind() == "vector":
            TLOAD(Tile((8, 64), "f32"), x[:8])
            set_cross_core("MTE2", 0)
            TLOAD(Tile((8, 64), "f32"), x[:8])
        else:
            wait_cross_core("MTE2", 0)
            TLOAD(Tile((16, 64), "f32", "mat"), x[:16])

    estimate = handing_over.on("a2a3").cost(X, chip=only(load_start=100, cross_core=1000, mat_load_start=5))
    assert estimate.cycles == 1105
    assert max(x.start + x.cycles for x in estimate.timeline if "vector" in x.core) == 200


@ptojax.kernel
def uneven(x, meets):
    tile = Tile((8, 64), "f32")
    for phase in range(2):
        for _ in range(3 if block_idx() == phase else 1):
            TLOAD(tile, x[:8])
        if meets:
            SYNCALL()


def test_syncall_waits_for_the_slowest_core():
    assert [uneven.on("a2a3", 2).cost(X, meets, chip=STAGES).cycles for meets in (False, True)] == [400, 600]


def test_blocks_without_a_core_wait_for_one():
    estimate = unplaced.on("a2a3", 5).cost(X, X, 1, chip=STAGES)
    assert (estimate.cycles, estimate.on(STAGES.replace(vector_cores=2)).cycles) == (1600, 3 * 1600)
    with pytest.raises(PtoError, match="runs only 1 at once"):
        uneven.on("a2a3", 2).cost(X, True, chip=STAGES.replace(vector_cores=1))


@pytest.mark.parametrize("cores", [1, 4])
def test_cores_share_the_bandwidth_and_a_byte_misses_the_cache_once(cores):
    @ptojax.kernel
    def reading(x):
        TLOAD(Tile((64, 64), "f32"), x)

    kernel = reading.on("a2a3", cores)
    assert kernel.cost(X, chip=only(shared_byte=1)).cycles == 16384 * cores
    assert kernel.cost(X, chip=only(memory_byte=1), cache="cold").memory_bytes == 16384


def test_strided_and_short_rows_cost_more():
    @ptojax.kernel
    def reading(x, cols):
        TLOAD(Tile((64, 64), "f32", valid=(64, cols)), x[:, :cols])

    kernel, chip = reading.on("a2a3"), only(strided_row=1000, load_byte=1)
    assert [kernel.cost(X, cols, chip=chip).cycles for cols in (64, 32, 1)] == [16384, 64000 + 8192, 64000 + 2048]


@pytest.mark.parametrize("target", ["a2a3", "a5"])
@pytest.mark.parametrize("valid", [(16, 256), (10, 200), (1, 7)])
@pytest.mark.parametrize("name", ["TADD", "TPRELU", "TRECIP", "TRSQRT", "TNEG", "TROWSUM"])
def test_an_instruction_costs_the_same_alone_in_a_kernel_and_lowered(target, valid, name):
    @ptojax.kernel
    def one():
        dst, a, b = (Tile((16, 256), "f32", valid=valid) for _ in range(3))
        operands = {
            "TADD": (dst, a, b),
            "TPRELU": (dst, a, b, Tile((17, 32), "u8")),
            "TROWSUM": (Tile((16, 1), "f32", layout="col_major", valid=(valid[0], 1)), a, b),
        }
        getattr(ptojax, name)(*operands.get(name, (dst, a)))

    chip = cost.chip(target=target).replace(launch=0, scalar_op=0, issue=0)
    alone = cost.instruction(name, "f32", (16, 256), valid=valid, chip=chip).cycles
    assert one.on(target).cost(chip=chip).cycles == pytest.approx(alone)
    assert cost.price(one.on(target, lowered=True).trace(), chip).cycles == pytest.approx(alone)


def test_a_vector_function_counts_its_trips_and_its_accumulators():
    @pl.vector_function
    def summing(tile, is_chained):
        every = vf.create_mask(dtype=pl.DT_FP32)
        total = vf.load_align(tile, [0, 0])
        for row in pl.range(8):
            if row < 6:
                x = vf.load_align(tile, [row, 0])
                vf.store_align(tile, x, every, [row, 0])
        for row in pl.range(8):
            x = vf.load_align(tile, [row, 0])
            total = vf.add(total if is_chained else x, x, every)
        vf.store_align(tile, total, every, [0, 0])

    def cycles(is_chained, **constants):
        @pl.jit
        def calling(unused: int = 0):
            tile = pl.make_tile(pl.TileType([8, 64], pl.DT_FP32), addr=0, size=2048)
            with pl.section_vector():
                summing(tile, is_chained)

        return calling.on("a5").cost(chip=only("950", **constants)).cycles

    assert (cycles(False, load_issue=1), cycles(False, store_issue=1)) == (1 + 6 + 8, 6 + 1)
    assert (cycles(False, simple_latency=10), cycles(True, simple_latency=10)) == (10, 80)


def test_int64_abs_sub_costs_its_lowering():
    def vector_cycles(dtype):
        kernel, arguments = abs_sub.problem(registers=64, dtype=dtype)
        estimate = kernel.cost(**arguments, chip=only("950", alu_issue=1))
        return estimate.pipes["V"] * estimate.cycles

    assert vector_cycles("f32") < 2 * 64 and vector_cycles("i64") > 15 * 64


def test_lines_constants_and_timeline_all_add_up():
    kernel, arguments = prelu.problem(m=256, n=128)
    estimate = kernel.on("a2a3", 2).cost(**arguments)
    body = estimate.cycles - estimate.launch_cycles
    assert estimate.time_us == estimate.cycles / 1850 and 0 < estimate.assumed_share < 1
    assert sum(x.cycles for x in estimate.constants) == pytest.approx(estimate.cycles)
    assert sum(x.cycles for x in estimate.lines) == pytest.approx(body)
    assert max(x.start + x.cycles for x in estimate.timeline) == pytest.approx(body)
    assert estimate.lines[0].instructions == ("TPRELU",) and estimate.lines[0].file == prelu.__file__
    on_one_pipe = [x for x in estimate.timeline if (x.core, x.pipe) == ("core 1", "V")]
    assert all(a.start + a.cycles <= b.start for a, b in pairwise(on_one_pipe))
    assert sum(x.cycles for x in on_one_pipe) == pytest.approx(estimate.pipes["V"] * estimate.cycles)


def test_jit_vmap_and_grad_over_constants():
    def priced(load_start):
        return unplaced.on("a2a3").cost(X, X, 8, chip=STAGES.replace(load_start=load_start))

    def cycles(load_start):
        return priced(load_start).cycles

    starts, expected = np.array([10.0, 100.0], np.float32), [10 + 30 + 8 * 70, 8 * 100 + 30 + 70]
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(cycles)))(starts)
    assert values.tolist() == expected and slopes.tolist() == [1, 8]
    assert jax.jit(jax.vmap(jax.vmap(cycles)))(np.stack([starts, starts[::-1]])).tolist() == [expected, expected[::-1]]
    assert priced(starts).cycles.tolist() == expected
    np.testing.assert_allclose(priced(starts).pipes["MTE2"], 8 * starts / expected, rtol=1e-6)
    with pytest.raises(PtoError, match="explains one case"):
        _ = priced(starts).lines


def test_pricing_runs_no_engine_and_refuses_a_faulty_kernel(monkeypatch):
    monkeypatch.setattr("ptojax.engine.step.Machine.run", None)
    monkeypatch.setattr("ptojax.engine.graph.run", None)
    assert unplaced.cost(X, X, 2).cycles > ptojax.kernel(lambda: None).cost().cycles == cost.chip().constants["launch"]
    with pytest.raises(PtoError, match="out-of-bounds"):
        unplaced.cost(tensor(8, 64), X, 2)
    with pytest.raises(PtoError, match="deadlock"):
        ptojax.kernel(lambda: wait_flag("V", "MTE3", 0) and None).cost()
    with pytest.raises(PtoError, match="cpu_sim is no chip"):
        unplaced.on("cpu_sim").cost(X, X, 2)
    with pytest.raises(PtoError, match="no constants for a5"):
        unplaced.cost(X, X, 2, chip="A3")


@pytest.mark.parametrize("target", CHIPS, ids=str)
def test_every_form_of_every_instruction_has_a_cost_in_a_trace(target):
    for op in filter(lambda op: op.is_on(target), INSTRUCTIONS):
        use = example(op, target, signatures_of(op, target)[0])
        last = use.kernel.cost(**use.windows).timeline[-1]
        assert last.instruction == op.name and last.cycles > 0, op
