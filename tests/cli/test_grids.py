"""`ptojax cost` on long launches, and grids over the constants of a source."""

import csv
import json
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import ptojax
from ptojax import cost
from ptojax.cc.arguments import parse_arguments
from ptojax.cli import main
from ptojax.frontends.cpp.constants import Outline
from ptojax.kernels import prelu_twin

PYPTO = """
from ptojax.frontends.pypto import language as pl
from ptojax.frontends.pypto.keys import TilingKeyField

ROWS, UNUSED, IDLE = 8, 1, 0
COLUMNS = 8 * ROWS
BAND = pl.TileType([ROWS, COLUMNS], pl.DT_FP32)
print("the module runs")


class Key:
    Passes = TilingKeyField(bits=2, values=[1, 2, 4])

    def is_valid(self, key):
        return key != (4,)


@pl.jit(tiling_key=Key)
def copy(x: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]):
    tiles = pl.make_tile_group(type=BAND, addrs=0 * IDLE, mutex_ids=[0, 1])
    with pl.section_vector():
        for top in pl.range(0, Passes * 32, ROWS):
            pl.load(tiles.next(), x, [top, 0])
"""
CPP = """
#include <pto/pto-inst.hpp>
using namespace pto;
#define COLS 64  // which a flag could not change
constexpr int GAP = 1;
#ifndef TRIPS
#error "define TRIPS"
#endif
template <typename T, int ROWS = 8>
__global__ AICORE void fill(int more) {
    static_assert(ROWS < 64);
    Tile<TileType::Vec, T, ROWS, COLS> tile;
    TASSIGN(tile, 0);
    for (int trip = 0; trip < TRIPS + more; trip += GAP) {
        TEXPANDS(tile, (T)1);
        pipe_barrier(PIPE_V);
    }
}
"""


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("ptojax.sweep.base.origins.install_pypto", lambda: None)  # it changes the whole process
    Path("k.py").write_text(PYPTO)
    Path("k.cpp").write_text(CPP)

    def run(command, status=0):
        assert main(command.split()) == status
        out, run.err = capsys.readouterr()
        return run.err if status == 2 else json.loads(out) if "--json" in command else out

    return run


def test_a_grid_varies_a_modules_constants_and_its_tiling_key(run):
    given = run("cost k.py x=128x128xf32 --grid ROWS=8,16 Passes=1,2,4 --csv grid.csv --json")
    assert run.err.count("the module runs") == 1
    assert len(given["ranked"]) == 4 and all("is_valid refuses" in x["reason"] for x in given["set_aside"])
    for entry in given["ranked"]:
        rows, passes = entry["settings"].values()
        Path(edited := f"k{rows}{passes}.py").write_text(
            PYPTO.replace("= 8, 1", f"= {rows}, 1").replace("Passes *", f"{passes} *")
        )
        assert entry["cycles"] == run(f"cost {edited} x=128x128xf32 Passes=1 --json")["cycles"]
    with open("grid.csv", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[0][-2:] == ["set_aside", "is_sampled"] and [row[-1] for row in rows[1:]] == ["False"] * 4 + [""] * 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("k.py x=64x64xf32 Passes=1 --grid UNUSED=1,2", "no parameter or constant 'UNUSED'; it has x, Passes, "),
        ("k.py x=64x64xf32 Passes=1 --grid IDLE=1,2", "same instructions for every value of IDLE"),
        ("k.py x=64x64xf32 --grid ROWS=4,8", "tiling key"),
        ("k.cpp more=0 T=float TRIPS=1 --grid TILE=1,2", "no parameter, macro or constant 'TILE'"),
        ("k.cpp more=0 T=float TRIPS=1 --grid cols=1,2", "did you mean COLS?"),
        ("k.cpp more=0 T=float TRIPS=1 trip=1", "no parameter, macro or constant 'trip'"),
        ("k.py x=64x64xf32 Passes=1 ROWS=many", "ROWS is 8 in its module, so it cannot be 'many'"),
        ("k.cpp more=0 TRIPS=1 --grid ROWS=1,2", "give T too"),
    ],
)
def test_a_name_that_changes_nothing_is_an_error(run, command, message):
    assert message in run(f"cost {command}", status=2)


def test_a_grid_varies_template_arguments_macros_and_constants(run):
    given = run("cost k.cpp T=float TRIPS=6 COLS=128 GAP=2 --chip A3 --grid ROWS=16,64 more=0,2 --json")
    assert ["k.cpp:11" in x["reason"] for x in given["set_aside"]] == [True, True]
    Path("edited.cpp").write_text(CPP.replace("COLS 64", "COLS 128").replace("GAP = 1", "GAP = 2"))
    edited = ptojax.load("edited.cpp", "fill<float, 16>", flags="-DTRIPS=6").on("a2a3")
    assert [x["cycles"] for x in given["ranked"]] == [edited.cost(more, chip="A3").cycles for more in (0, 2)]
    (candidate,) = cost.rank(edited, {"TRIPS": [8]}, 0, chip="A3")
    assert candidate.cycles == given["ranked"][1]["cycles"]


def test_a_long_launch_is_sampled_and_says_so(run):
    command, tensor = f"cost {prelu_twin.CPP} rows=9000 --cores 48", jax.ShapeDtypeStruct((9000, 64), np.float32)
    whole = ptojax.load(prelu_twin.CPP).on(cores=48).cost(tensor, tensor, tensor, 9000)
    sampled = run(f"{command} --max-instructions 1000 --json")
    assert sampled["is_sampled"] and sampled["cycles"] == pytest.approx(whole.cycles, rel=0.01)
    assert "sampled" in run(f"{command} --max-instructions 1000")
    assert run(f"{command} --json")["cycles"] == whole.cycles
    assert "over 1000 instructions" in run(f"{command} --max-instructions 1000 --whole", status=2)


SLIDING = """
func.func @k(%x: !pto.ptr<f32>, %hop: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c256 = arith.constant 256 : index
  %c287 = arith.constant 287 : index
  %v = pto.make_tensor_view %x, shape = [%c287, %c256], strides = [%c256, %c1] : !pto.tensor_view<?x?xf32>
  %t = pto.alloc_tile : !pto.tile_buf<vec, 32x256xf32>
  scf.for %r = %c0 to %c256 step %hop {
    %p = pto.partition_view %v, offsets = [%r, %c0], sizes = [%c32, %c256]
        : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<32x256xf32>
    pto.tload ins(%p : !pto.partition_tensor_view<32x256xf32>) outs(%t : !pto.tile_buf<vec, 32x256xf32>)
  }
  return
}
"""


def test_windows_that_overlap_miss_only_once_in_a_tensor_without_a_shape(run):
    Path("k.pto").write_text(SLIDING)
    (ranked,) = run("cost k.pto --cache cold --grid hop=1 --json")["ranked"]
    assert ranked["memory_bytes"] == pytest.approx(287 * 1024)
    assert ranked["cycles"] == pytest.approx(run("cost k.pto hop=1 --cache cold --json")["cycles"])


@pytest.mark.parametrize(
    ("source", "edited"),
    [
        ("constexpr int N = 16, M = 64;", "constexpr int N = 7, M = 64;"),
        ("constexpr int M{1}, L = f(1, 2), N = g<1, M, 2>(3);", "constexpr int M{1}, L = f(1, 2), N = 7;"),
        ("static const uint32_t N{0};", "static const uint32_t N= 7;"),
        ("enum : int { A, N = 1 << 2, B, C };", "enum : int { A, N = 7, B, C };"),
        ("using N = Pair<int, int>;", "using N = 7;"),
        ("int f(const int N = 2); const int N = 3;", "int f(const int N = 2); const int N = 7;"),
        ("\ufeff#define N \\\r\n 4\r\nint x;", "\n\nint x;"),
    ],
)
def test_the_ways_to_define_a_cpp_constant(source, edited):
    outline = Outline("k.cpp", source.encode(), None, parse_arguments([]))
    assert outline._defining(outline._text, "N", "7", [])[0] == edited


def test_values_may_be_spelled_as_in_another_language(run):
    assert run("cost k.cpp T=f16 TRIPS=True more=0 --json")["cycles"]
    Path("k.py").write_text(PYPTO.replace("Passes * 32", "32 + 32 * IDLE"))
    ranked = run("cost k.py x=64x64xf32 Passes=1 --grid IDLE=true,false --json")["ranked"]
    assert [x["settings"]["IDLE"] for x in ranked] == ["false", "true"]


PLAIN = """
from ptojax import TASSIGN, TEXP, TLOAD, Tile, block_idx, kernel

@kernel
def k(x, rows=8, placed=0, odd=-1):
    tile = Tile((rows, 64), "f32")
    if placed:
        TASSIGN(tile, 0)
    for _ in range(200 if block_idx() == odd else 20):
        TLOAD(tile, x[:rows])
        TEXP(tile, tile)
"""


def test_a_grid_that_races_throughout_is_still_ranked_and_marked(run):
    Path("k.py").write_text(PLAIN)
    command = "cost k.py x=4096x64xf32 --grid rows=16,8,4096 placed=1"
    given = run(f"{command} --json --csv grid.csv")
    assert "error in every combination" in run.err and len(given["set_aside"]) == 3
    assert [(x["settings"]["rows"], x["error"][:4]) for x in given["ranked"]] == [("8", "race"), ("16", "race")]
    with open("grid.csv", newline="") as file:
        assert [(x["rank"], x["set_aside"][:3]) for x in csv.DictReader(file)] == [
            ("1", "rac"),
            ("2", "rac"),
            ("", "cap"),
        ]
    assert run(command).count("has an error") == 2
    assert [x["error"] for x in run(f"{command},0 --json")["ranked"]] == [None, None]


def test_a_lone_busy_core_of_a_sampled_launch_counts(run, monkeypatch):
    Path("k.py").write_text(PLAIN)
    monkeypatch.setattr("ptojax.launch.sampling.LONG", 500)
    sampled, whole = (run(f"cost k.py x=8x64xf32 odd=17 --cores 48 --json {more}") for more in ("", "--whole"))
    assert sampled["is_sampled"] and sampled["cycles"] == pytest.approx(whole["cycles"], rel=0.01)


def test_a_reference_kernel_that_misses_the_cache_agrees_with_its_whole_trace(run, monkeypatch):
    monkeypatch.setattr("ptojax.kernels.sampling.MOST_STEPS", 8)
    command = "cost flash_attention m=896 n=256 --cores 6 --chip A3 --cache cold --json"
    sampled, whole = run(command), run(f"{command} --whole")
    assert sampled["memory_bytes"] == pytest.approx(whole["memory_bytes"], rel=0.01)
