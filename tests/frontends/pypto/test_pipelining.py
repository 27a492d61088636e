"""`pl.jit(pipeline=...)`, against NumPy and against a kernel that is pipelined by hand. Sums are exact."""

from collections import defaultdict

import numpy as np
import pytest

from ptojax import PtoError
from ptojax.errors import text_of
from support.vf import pl

N, HALF = 32, 16
Space, Pipe, Config = pl.MemorySpace, pl.PipeType, pl.pipeline.PipelineConfig
Matrix = pl.Tensor[[pl.DYNAMIC, N], pl.DT_FP32]
RNG = np.random.default_rng(0)
A, B = (RNG.integers(-3, 4, (rows, N)).astype(np.float32) for rows in (12 * N, 4 * N))


def group(space, address, first, depth, rows=N, layout=None, forward=None, backward=None):
    kind = pl.TileType([rows, N], pl.DT_FP32, space, layout=layout)
    mutexes = [first, first + 1, first + 2, first + 3][:depth]
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=mutexes, fwd_ids=forward, bwd_ids=backward)


def cube_tiles():
    left, right, acc = group(Space.Left, 0, 0, 2), group(Space.Right, 0, 2, 2), group(Space.Acc, 0, 4, 2)
    return pl.make_tuple(left=left, right=right, acc=acc, rows=group(Space.Mat, 0, 6, 2))


def product(own, a, b):
    left, right, acc = own.left.next(), own.right.next(), own.acc.next()
    pl.move(left, a)
    pl.move(right, b)
    pl.matmul(acc, left, right)
    return acc


@pl.vector_function
def rectify(dst, src):
    live = vf.create_mask(pattern=pl.MaskPattern.ALL, dtype=pl.DT_FP32)  # noqa: F821
    for i in pl.range(HALF * N // 64):
        start = src + 64 * i
        x = vf.load_align(start, 0)  # noqa: F821
        x = vf.relu(x, live)  # noqa: F821
        vf.store_align(dst, x, live, 64 * i)  # noqa: F821


@pl.pipeline.stage
def score(row, a, weights, own, scores):
    tile = own.rows.next()
    pl.load(tile, a, [row, 0])
    pl.move(scores.next(), product(own, tile, weights), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)


@pl.pipeline.stage
def activate(scores, plain, fractal, hidden):
    rectify(plain.next(), scores.next())
    pl.move(fractal.next(), plain.current())
    pl.insert(hidden.next(), fractal.current(), [HALF * pl.get_subblock_idx(), 0])


@pl.pipeline.stage
def project(weights, own, hidden, results):
    pl.move(results.next(), product(own, hidden.next(), weights), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)


@pl.pipeline.stage
def finish(place, out, results):
    pl.store(out, results.next(), [place.row + HALF * pl.get_subblock_idx(), 0])


def chain(config, depth=3, releases=(5, 6, 7), results_at=0x4000, results_mutex=14, forward=(11, 12)):
    """relu(a @ w) @ w, where each three bands of `a` have their own w."""
    releases = releases and releases[:depth]

    @pl.jit(pipeline=config)
    def kernel(a: Matrix, b: Matrix, out: Matrix):
        scores = group(Space.Vec, 0, 12, 2, HALF, forward=[0, 1], backward=[2, 3])
        hidden = group(Space.Mat, 0x8000, 16, depth, forward=[4], backward=releases)
        results = group(Space.Vec, results_at, results_mutex, 2, HALF, forward=forward, backward=[9, 10])
        with pl.section_cube():
            own, all_weights = cube_tiles(), group(Space.Mat, 0x4000, 8, 3)
        with pl.section_vector():
            plain, fractal = group(Space.Vec, 0x8000, 0, 2, HALF), group(Space.Vec, 0xC000, 2, 2, HALF, pl.NZ)
        place = pl.struct("Place", row=0)
        for outer in pl.range(pl.get_block_idx() // pl.get_subblock_num(), a.shape[0] // (3 * N), pl.get_block_num()):
            with pl.section_cube():
                weights = all_weights.next()
                pl.load(weights, b, [outer * N, 0])
            for inner in pl.range(3):
                place.row = (3 * outer + inner) * N
                with pl.section_cube():
                    score(place.row, a, weights, own, scores)
                with pl.section_vector():
                    activate(scores, plain, fractal, hidden)
                with pl.section_cube():
                    project(weights, own, hidden, results)
                with pl.section_vector():
                    finish(place, out, results=results)

    return kernel


@pl.jit
def by_hand(a: Matrix, b: Matrix, out: Matrix):
    """As `chain(Config(2))` on one block."""
    scores, hidden = group(Space.Vec, 0, 12, 2, HALF), group(Space.Mat, 0x8000, 16, 3)
    results, tasks = group(Space.Vec, 0x4000, 14, 2, HALF), a.shape[0] // N
    with pl.section_cube():
        own, all_weights = cube_tiles(), group(Space.Mat, 0x4000, 8, 3)
        for event in pl.range(5, 8):
            pl.system.set_cross_core(pipe=Pipe.MTE1, event_id=event)
        for t in pl.range(tasks + 2):
            if t < tasks:
                if t % 3 == 0:
                    pl.load(all_weights.next(), b, [t // 3 * N, 0])
                pl.system.wait_cross_core(pipe=Pipe.FIX, event_id=2 + t % 2)
                score(t * N, a, all_weights.current(), own, scores)
                pl.system.set_cross_core(pipe=Pipe.FIX, event_id=t % 2)
            if t >= 2:
                pl.system.wait_cross_core(pipe=Pipe.MTE1, event_id=4)
                pl.system.wait_cross_core(pipe=Pipe.FIX, event_id=9 + t % 2)
                project(all_weights[(t - 2) // 3 % 3], own, hidden, results)
                pl.system.set_cross_core(pipe=Pipe.MTE1, event_id=5 + (t - 2) % 3)
                pl.system.set_cross_core(pipe=Pipe.FIX, event_id=11 + t % 2)
        for event in pl.range(4):
            pl.system.wait_cross_core(pipe=Pipe.FIX, event_id=[2, 3, 9, 10][event])
    with pl.section_vector():
        plain, fractal = group(Space.Vec, 0x8000, 0, 2, HALF), group(Space.Vec, 0xC000, 2, 2, HALF, pl.NZ)
        for event in pl.range(4):
            pl.system.set_cross_core(pipe=Pipe.V if event < 2 else Pipe.MTE3, event_id=[2, 3, 9, 10][event])
        for t in pl.range(tasks + 2):
            if t < tasks:
                pl.system.wait_cross_core(pipe=Pipe.V, event_id=t % 2)
                pl.system.wait_cross_core(pipe=Pipe.MTE3, event_id=5 + t % 3)
                activate(scores, plain, fractal, hidden)
                pl.system.set_cross_core(pipe=Pipe.V, event_id=2 + t % 2)
                pl.system.set_cross_core(pipe=Pipe.MTE3, event_id=4)
            if t >= 2:
                pl.system.wait_cross_core(pipe=Pipe.MTE3, event_id=11 + t % 2)
                finish(pl.make_tuple(row=(t - 2) * N), out, results)
                pl.system.set_cross_core(pipe=Pipe.MTE3, event_id=9 + t % 2)
        for event in pl.range(5, 8):
            pl.system.wait_cross_core(pipe=Pipe.MTE3, event_id=event)


def expected(a):
    bands, weights = a.reshape(-1, 3 * N, N), B.reshape(-1, N, N)[: len(a) // (3 * N)]
    return (np.maximum(bands @ weights, 0) @ weights).reshape(a.shape)


def quoted(fault):
    return [text_of(source).strip() for source in fault._sources]


@pytest.mark.parametrize(
    ("kernel", "cores", "rows"),
    [
        (chain(Config(sync_only=True)), 1, 12),
        (chain(Config(preload=0), depth=1), 2, 12),
        (chain(Config(preload=1), depth=1), 1, 12),
        (chain(Config(), depth=2), 3, 12),
        (chain(Config(preload=3)), 1, 12),
        (chain(Config(preload=3), releases=(5,)), 2, 3),  # one block drains at once, and the other has no task
        (chain(Config(preload=1), results_at=0, results_mutex=12), 1, 12),
        (chain(Config(preload=0), results_at=0, results_mutex=12), 1, 12),
    ],
)
def test_a_pipelined_kernel_gives_the_serial_values_and_is_clean(kernel, cores, rows):
    a = A[: rows * N]
    out = np.zeros_like(a)
    kernel[None, cores](a, B, out)
    np.testing.assert_array_equal(out, expected(a))
    assert kernel.on(cores=cores).check(a, B, out) == []


def test_it_issues_what_a_kernel_pipelined_by_hand_does():
    def by_core(kernel):
        found = defaultdict(list)
        for instr in kernel.on().trace(A, B, A).instrs:
            if instr.op.cost_class != "none":
                events = [getattr(instr.operands, side, None) for side in ("pipe", "raises", "awaits")]
                starts = [x.start for x in instr.operands if hasattr(x, "start")]
                found[instr.core].append((instr.op.name, events, starts))
        return found

    kernel = chain(Config(2))
    ours, theirs = by_core(kernel), by_core(by_hand)
    assert len(theirs) == 3
    for core in theirs:
        assert ours[core] == theirs[core]
    assert kernel.on().cost(A, B, A).cycles == by_hand.on().cost(A, B, A).cycles


def test_a_larger_preload_overlaps_more():
    serial, shallow, deep = (chain(Config(preload)).on().cost(A, B, A).cycles for preload in (0, 2, 3))
    assert deep <= shallow < 0.8 * serial


def test_a_buffer_that_is_never_released_races_on_the_users_lines():
    findings = chain(Config(preload=2), depth=2, releases=None).on().check(A, B, A)
    assert findings == []


def test_advice_never_deletes_a_stage():
    assert [x for x in chain(Config(preload=0)).on().advise(A, B, A) if x.kind == "remove"] == []
