"""What `check` and `cost` say of SIMT launches."""

import runpy

import numpy as np
import pytest

SOURCE = """\
from support.vf import pl
@pl.vector_function(mode="simt", max_threads=64)
def body(x, keys, tile):
    t = pl.simt.linear_thread_idx()
{}
@pl.jit(auto_mutex=False)
def kernel(x: pl.Tensor[[2, 64], pl.DT_FP32], keys: pl.Tensor[[1, 64], pl.DT_INT32]):
    tile = pl.make_tile(pl.TileType([2, 64], pl.DT_FP32), addr=0)
    lower = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=256)
    with pl.section_vector():
{}
"""
LAUNCH = "body[64](x, keys, tile)"
FLAG = ";".join(
    f"pl.system.sync_{x}(set_pipe=pl.PipeType.V, wait_pipe=pl.PipeType.MTE3, event_id=0)" for x in ("src", "dst")
)
ARRAYS = np.zeros((2, 64), np.float32), np.zeros((1, 64), np.int32)


@pytest.fixture
def kernel(tmp_path):
    """Lines are parted by semicolons, and numbered from the first of the body."""

    def made(body, around=LAUNCH, cores=1):
        parts = ("\n".join(" " * depth + line for line in text.split(";")) for depth, text in ((4, body), (8, around)))
        (path := tmp_path / f"threads{len(list(tmp_path.iterdir()))}.py").write_text(SOURCE.format(*parts))
        return runpy.run_path(str(path))["kernel"].on(cores=cores)

    return made


def verdict(kernel):
    return [(x.kind, x.severity, *(line - 4 for line in x.lines[:2])) for x in kernel.check(*ARRAYS)]


FENCED = "tile[0, t] = 1;{};if pl.simt.atomic_add(keys[0, 0], 1) == 63:;  x[0, 0] = tile[0, 5]"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("tile[0, t] = 1;x[0, t] = tile[0, 63 - t]", [("race", "error", 1, 2)]),
        ("tile[0, t] = 1;pl.simt.syncthreads();x[0, t] = tile[0, 63 - t]", []),
        ("x[0, t] += 1;x[0, t] *= x[1, 63 - t]", []),
        ("x[0, t // 2] = t", [("race", "error", 1, 1)]),
        ("x[0, 0] = 1;x[0, 1] = 2", [("race", "warning", 1, 1)]),
        ("x[0, t // 32] = pl.simt.warp_reduce_add(x[1, t])", [("race", "warning", 1, 1)]),
        ("x[0, 0] = pl.simt.warp_reduce_add(x[1, t])", [("race", "error", 1, 1)]),
        ("pl.simt.atomic_add(x[0, 0], 1);pl.simt.atomic_max(x[0, keys[0, t]], 1)", []),
        ("pl.simt.atomic_add(x[0, 0], 1);x[1, t] = x[0, 0]", [("race", "error", 1, 2)]),
        ("x[0, keys[0, t]] = t", []),
        ("x[0, keys[0, t]] += 1", [("race", "warning", 1, 1)]),
        ("for i in pl.range(2):;  v = x[0, 63 - t];  pl.simt.syncthreads();  x[0, t] = v", [("race", "error", 4, 2)]),
        ("s = 32;while s > 0:;  if t < s:;    x[0, t] += x[0, t + s];  pl.simt.syncthreads();  s = s // 2", []),
        ("s = 32;while s > 0:;  if t < s:;    x[0, t] += x[0, t + s];  s = s // 2", [("race", "error", 4, 4)]),
        (FENCED.format("pl.simt.threadfence_block()"), []),
        (FENCED.format("pass"), [("race", "warning", 1, 4)]),
        ("if t < 32:;  pl.simt.syncthreads()", [("deadlock", "error", 2, 8)]),
        ("if t == 3:;  return;pl.simt.syncthreads()", [("deadlock", "error", 3, 9)]),
        ("for i in pl.range(keys[0, t]):;  pl.simt.syncthreads()", [("deadlock", "warning", 2, 8)]),
        ("for i in pl.range(keys[0, 0]):;  pl.simt.syncthreads()", []),
        ("x[0, t + 1] = 1", [("out-of-bounds", "error", 1, 7)]),
        ("if keys[0, t] > 0:;  x[0, t + 1] = tile[0, t] if t > 99 else 1.0", []),
        ("tile[0, t] = 1;x[0, t] = tile[0, t] + tile[1, t]", [("uninitialized", "error", 2, 8)]),
        ("v = tile[1, t];x[0, t] = v if t > 63 else 0.0", []),
    ],
)
def test_between_threads(kernel, body, expected):
    assert verdict(kernel(body)) == expected


@pytest.mark.parametrize(
    ("body", "around", "cores", "expected"),
    [
        ("tile[0, t] = 1", f"pl.load(lower, x, [0, 0]);{LAUNCH}", 1, []),
        ("tile[1, t] = 1", f"pl.load(lower, x, [0, 0]);{LAUNCH}", 1, [("race", "error", 7, 8)]),
        ("tile[0, keys[0, t]] = 1", f"pl.load(lower, x, [0, 0]);{LAUNCH}", 1, [("race", "warning", 7, 8)]),
        ("tile[1, t] = 1", f"{LAUNCH};{FLAG};pl.store(x, lower, [0, 0])", 1, []),
        ("tile[t % 2, t] = 1", f"{LAUNCH};{FLAG};pl.store(x, lower, [0, 0])", 1, [("uninitialized", "error", 10)]),
        (
            "tile[1, t] = tile[0, t]",
            f"{LAUNCH};{FLAG};pl.store(x, lower, [0, 0])",
            1,
            [("uninitialized", "error", 1, 7)],
        ),
        ("x[pl.simt.block_idx().x, t] = 1", LAUNCH, 2, []),
        ("x[0, t] = pl.simt.block_idx().x", LAUNCH, 2, [("race", "error", 7, 7)]),
        ("pl.simt.atomic_add(x[0, t], 1)", LAUNCH, 2, []),
    ],
)
def test_around_a_launch(kernel, body, around, cores, expected):
    assert verdict(kernel(body, around, cores)) == expected


def test_a_race_names_its_threads_and_element(kernel):
    (race,) = kernel("x[1, t] = 1;if t == 9:;  x[0, 0] = x[1, 4]").check(*ARRAYS)
    assert "thread 4 writes and thread 9 reads element 68 of x" in str(race)


def test_cost_counts_trips_and_warps_and_is_assumed(kernel):
    def cost(trips, threads):
        body = f"if t < {threads}:;  for i in pl.range({trips}):;    tile[0, t] = 1"
        return kernel(body).cost(*ARRAYS)

    idle, short, long, narrow = cost(0, 64), cost(10, 64), cost(20, 64), cost(20, 32)
    assert idle.cycles < short.cycles < long.cycles
    assert long.cycles - short.cycles == pytest.approx(short.cycles - idle.cycles)
    assert narrow.cycles == pytest.approx(short.cycles, abs=5)
    assert {x.name for x in long.constants if x.label != "assumed"} <= {"launch"}
