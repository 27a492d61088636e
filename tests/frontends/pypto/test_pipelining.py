"""`pl.jit(pipeline=...)`, against NumPy and against a kernel that is pipelined by hand. Sums are exact."""

from collections import defaultdict

import jax
import numpy as np
import pytest

from ptojax import PtoError
from ptojax.errors import text_of
from support.vf import pl, vf, written_kernel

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
    live = vf.create_mask(pattern=pl.MaskPattern.ALL, dtype=pl.DT_FP32)
    for i in pl.range(HALF * N // 64):
        start = src + 64 * i
        x = vf.load_align(start, 0)
        x = vf.relu(x, live)
        vf.store_align(dst, x, live, 64 * i)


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


def chain(config, depth=3, releases=(5, 6, 7), results_at=0x4000, results_mutex=14, weight_tiles=3):
    """relu(a @ w) @ w, where each three bands of `a` have their own w."""
    releases = releases and releases[:depth]

    @pl.jit(pipeline=config)
    def kernel(a: Matrix, b: Matrix, out: Matrix):
        scores = group(Space.Vec, 0, 12, 2, HALF, forward=[0, 1], backward=[2, 3])
        hidden = group(Space.Mat, 0x8000, 16, depth, forward=[4], backward=releases)
        results = group(Space.Vec, results_at, results_mutex, 2, HALF, forward=[11, 12], backward=[9, 10])
        with pl.section_cube():
            own, all_weights = cube_tiles(), group(Space.Mat, 0x4000, 8, weight_tiles)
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
    serial, shallow, deep = (chain(Config(preload)).on().cost(A, B, A).cycles for preload in range(3))
    assert deep < shallow < 0.9 * serial


def test_without_bwd_ids_only_a_spare_tile_prevents_a_race():
    assert chain(Config(2), depth=3, releases=None).on().check(A, B, A) == []
    (race,) = chain(Config(2), depth=2, releases=None).on().check(A, B, A)
    assert race.kind == "race"
    assert sorted(text.partition("(")[0] for text in quoted(race)) == ["pl.insert", "pl.move"]


def test_too_few_tiles_on_one_core_are_a_finding():
    assert chain(Config(0), weight_tiles=1).on().check(A, B, A) == []
    assert chain(Config(3), weight_tiles=2).on().check(A, B, A) == []
    kernel, out = chain(Config(1), weight_tiles=1), np.zeros_like(A)
    (finding,) = kernel.on().check(A, B, A)
    assert "(tile weights) after TLOAD has written it for a later task" in str(finding)
    assert quoted(finding) == ["pl.move(right, b)", "pl.load(weights, b, [outer * N, 0])"]
    kernel(A, B, out)
    wrong = (out != expected(A)).reshape(12, -1).any(axis=1)
    assert np.flatnonzero(wrong).tolist() == [2, 5, 8]  # the last task before each change of weights


def test_too_few_tiles_for_the_preload_are_refused():
    with pytest.raises(PtoError, match="activate runs 2 trips ahead of project, so hidden needs a depth of 3, not 2"):
        chain(Config(3), depth=2)(A, B, A.copy())
    with pytest.raises(PtoError, match="project writes results over scores before activate can have read that"):
        chain(Config(2), results_at=0, results_mutex=12)(A, B, A.copy())
    with pytest.raises(PtoError, match="scores and results overlap, so they need the same depth and mutex_ids"):
        chain(Config(1), results_at=0)(A, B, A.copy())


@pl.pipeline.stage
def multiply(i, a, own, workspace):
    pl.load(own.rows.next(), a, [N * i, 0])
    pl.store(workspace, product(own, own.rows.current(), own.rows.current()), [0, 0])


@pl.pipeline.stage
def collect(i, workspace, tiles, out):
    half = HALF * pl.get_subblock_idx()
    pl.load(tiles.next(), workspace, [half, 0])
    pl.store(out, tiles.current(), [N * i + half, 0])


@pl.pipeline.stage
def square(i, a, own, squares):
    pl.load(own.rows.next(), a, [N * i, 0])
    acc = product(own, own.rows.current(), own.rows.current())
    pl.move(squares.next(), acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)


@pl.pipeline.stage
def scale(i, squares, spare, out):
    """It works in place on some trips, and on others through a tile that lies over the one that it was given."""
    tile, other = squares.next(), spare.next()
    if i % 2:
        pl.muls(tile, tile, SETTINGS["gain"])
    else:
        pl.muls(other, tile, SETTINGS["gain"])
        tile = other
    pl.store(out, tile, [N * i + HALF * pl.get_subblock_idx(), 0])


SETTINGS = {"gain": 2.0, "scales": True}


@pl.jit(pipeline=Config(preload=[2, 0]))
def two_loops(a: Matrix, scratch: Matrix, first: Matrix, second: Matrix):
    workspace = pl.make_tensor(pl.make_ptr(scratch), [N, N], depth=3, fwd_ids=[0], bwd_ids=[1, 2, 3])
    squares = group(Space.Vec, 0, 12, 2, HALF, forward=[4, 5], backward=[6, 7])
    with pl.section_cube():
        own = cube_tiles()
    with pl.section_vector():
        tiles, spare = group(Space.Vec, 0x4000, 0, 2, HALF), group(Space.Vec, 0, 12, 2, HALF)
    for i in pl.range(12):
        if i == 2:
            continue
        with pl.section_cube():
            multiply(i, a, own, workspace)
        with pl.section_vector():
            collect(i, workspace, tiles, first)
        if i == 6:
            break
    for i in pl.range(5):
        with pl.section_cube():
            square(i, a, own, squares)
        if SETTINGS["scales"]:
            with pl.section_vector():
                scale(i, squares, spare, second)


def test_two_loops_with_jumps_a_workspace_and_work_in_place(monkeypatch):
    squares = A.reshape(-1, N, N) @ A.reshape(-1, N, N)
    blank = np.zeros_like(A)
    for gain in (2.0, 3.0):  # the second launch must not take the first one's trace
        monkeypatch.setitem(SETTINGS, "gain", gain)
        results = two_loops.on()(A, blank[: 3 * N], blank, blank)
        first, second = (np.reshape(results[name], (-1, N, N)) for name in ("first", "second"))
        np.testing.assert_array_equal(first, squares * np.isin(range(12), [0, 1, 3, 4, 5, 6])[:, None, None])
        np.testing.assert_array_equal(second, gain * squares * (np.arange(12) < 5)[:, None, None])
    np.testing.assert_array_equal(results["scratch"], squares[[4, 5, 6]].reshape(-1, N))
    assert two_loops.on().check(A, blank[: 3 * N], blank, blank) == []
    monkeypatch.setitem(SETTINGS, "scales", False)
    with pytest.raises(PtoError, match=r"squares has fwd_ids or bwd_ids, .* not square \(cube\)"):
        two_loops.on()(A, blank[: 3 * N], blank, blank)


def test_it_runs_under_jit():
    out = jax.jit(lambda a: chain(Config()).on()(a, B, a)["out"])(A[: 3 * N])
    np.testing.assert_array_equal(out, expected(A[: 3 * N]))


TEMPLATE = """
from support.vf import pl
kind = pl.TileType([1, 8], pl.DT_FP32)

@pl.pipeline.stage
def first(*, x=0):
    print("first", x)

@pl.pipeline.stage
def second(x=0):
    if pl.get_subblock_idx() == 0:
        print("second", x)

@pl.pipeline.stage
def third(x=0):
    print("third", x)

@pl.pipeline.stage
def fourth(tile, x):
    {fourth}

@pl.jit(pipeline={config})
def kernel(x: pl.Tensor[[1, 8], pl.DT_FP32], n: int):
    tiles, late = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0, 1], {events}), 0
{body}
"""
CUBE, VECTOR = "\n  with pl.section_cube():\n   ", "\n  with pl.section_vector():\n   "
LOOP = " for i in pl.range(n):"
USUAL = f"{LOOP}{CUBE}first(){VECTOR}fourth(tiles[0], x)"
ROW = np.zeros((1, 8), np.float32)


def small(folder, body=USUAL, config="pl.pipeline.PipelineConfig()", events="", fourth="pl.load(tile, x, [0, 0])"):
    """Each space that starts a line of `body` stands for four."""
    body = "\n".join("   " * (len(line) - len(line.lstrip())) + line for line in body.split("\n"))
    return written_kernel(folder, TEMPLATE.format(body=body, config=config, events=events, fourth=fourth))


def test_a_stage_runs_late_with_its_own_tasks_numbers(tmp_path, capsys):
    body = f"{LOOP}{CUBE}first(x=10 * i){VECTOR}second(i){CUBE}print('trip', i)\n   third(i)"
    small(tmp_path, body)(ROW, 3)
    shown = [" ".join(line.split()[-2:]) for line in capsys.readouterr().out.splitlines()]
    on_cube = ["first 0", "first 10", "first 20", "trip 2", "third 0", "trip 2", "third 1", "trip 2", "third 2"]
    assert [x for x in shown if "second" not in x] == on_cube
    assert [x for x in shown if "second" in x] == ["second 0", "second 1", "second 2"]


@pytest.mark.parametrize(
    ("body", "message", "line"),
    [
        (f"{LOOP}\n  t = tiles.next(){CUBE}first(){VECTOR}fourth(t, x)", "gets t as it is now", "fourth(t, x)"),
        (f"{LOOP}{CUBE}first()\n  late = i{VECTOR}second(late)", "late reaches only the next", "late = i"),
    ],
)
def test_what_a_task_does_not_take_with_it_is_a_warning(tmp_path, body, message, line):
    (finding,) = [x for x in small(tmp_path, body).on().check(ROW, 3) if "rule pipeline" in str(x)]
    assert message in str(finding) and quoted(finding) == [line]


def test_a_read_after_the_inner_loop_misses_the_last_task(tmp_path):
    inner = USUAL.replace("\n", "\n ")
    body = f" for j in pl.range(2):\n {inner}{VECTOR}pl.store(x, tiles[0], [0, 0])"
    (finding,) = [x for x in small(tmp_path, body).on().check(ROW, 2) if "rule pipeline" in str(x)]
    assert "before TLOAD of a delayed stage" in str(finding)
    assert quoted(finding) == ["pl.store(x, tiles[0], [0, 0])", "pl.load(tile, x, [0, 0])"]


@pytest.mark.parametrize(
    ("changes", "message", "line"),
    [
        ({"config": "2"}, "must be a pl.pipeline.PipelineConfig, not 2", "@pl.jit"),
        ({"config": "pl.pipeline.PipelineConfig(-1)"}, "preload must be between 0 and 1024", "@pl.jit"),
        ({"config": "pl.pipeline.PipelineConfig([1, 2])"}, "lists 2 numbers, but the kernel has 1 loop", "@pl.jit"),
        ({"body": " first()"}, "needs a `for` loop", "@pl.jit"),
        ({"body": f"{LOOP}\n  first()"}, "first needs a pl.section_cube", "first()"),
        ({"body": f"{LOOP}{CUBE}if i:\n    first()"}, "`if` on a run-time value", "first()"),
        ({"body": f"{LOOP}{CUBE}first(){CUBE}third()"}, "both cube stages", "third()"),
        ({"body": f"{USUAL}{CUBE}first(x=1)"}, "the stage first only once", "first(x=1)"),
        ({"body": f"{USUAL}\n  for j in pl.range(2):\n   with pl.section_cube():\n    third()"}, "both", "third()"),
        ({"body": f"{LOOP}{CUBE}first()\n  continue{VECTOR}second()"}, "only before a loop's first", "continue"),
        ({"body": f"{LOOP}{CUBE}first(){VECTOR}second()\n   break"}, "only before a loop's first", "break"),
        ({"body": f"{USUAL}\n  return"}, "undrained", "return"),
        ({"body": f"{LOOP}{CUBE}first(){VECTOR}j = i\n   second(j)"}, "where j has no value", "second(j)"),
        ({"fourth": "third()"}, "the stage fourth calls another", "third()"),
        ({"fourth": "return 1"}, "cannot return a value", "return 1"),
        ({"events": "fwd_ids=[0, 16]"}, "between 0 and 15, not 16", "tiles, late"),
        ({"events": "fwd_ids=[n]"}, "one or more constants", "tiles, late"),
        ({"events": "fwd_ids=[0]"}, r"one vector stage, not fourth \(vector\)", "tiles, late"),
        ({"events": "fwd_ids=[0]", "fourth": "pass"}, "no stage of a loop uses it", "tiles, late"),
        ({"events": "fwd_ids=[0]", "fourth": "pl.lode(tile, x)"}, "pl.lode is not supported", "pl.lode"),
    ],
)
def test_refusals_name_the_users_line(tmp_path, changes, message, line):
    with pytest.raises(PtoError, match=message) as caught:
        small(tmp_path, **changes)(ROW, 3)
    assert quoted(caught.value)[0].startswith(line)


@pl.pipeline.stage
def ignore(squares):
    tile = squares.next()
    if pl.get_block_num() == 0:
        pl.neg(tile, tile)


def test_advice_does_not_delete_a_stage_whose_events_order_nothing():
    @pl.jit(pipeline=Config())
    def kernel(a: Matrix):
        squares = group(Space.Vec, 0, 12, 2, HALF, forward=[4, 5])
        for i in pl.range(2):
            with pl.section_cube():
                square(i, a, cube_tiles(), squares)
            with pl.section_vector():
                ignore(squares)

    assert [x for x in kernel.on().advise(A) if x.kind == "remove"] == []
