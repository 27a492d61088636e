"""`ptojax.watch`, `--watch` and the names of tiles, in every language."""

from pathlib import Path

import jax
import ml_dtypes
import numpy as np
import pytest

import ptojax
from ptojax import TADD, TASSIGN, TLOAD, TSTORE, PtoError, Tile
from ptojax.cli import main
from ptojax.launch import watching
from support.vf import line_of, pl

EXAMPLES = Path(__file__).parents[2] / "examples"
Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]


@ptojax.kernel
def doubled(x, out):
    buffers = [Tile((1, 64), x.dtype) for _ in range(2)]
    for row in range(ptojax.block_idx(), x.shape[0], ptojax.block_num()):
        tile = buffers[row % 2]
        TLOAD(tile, x[row : row + 1])
        TADD(tile, tile, tile)
        TSTORE(
            out[row : row + 1],
            tile,
        )


@pl.jit
def doubled_in_pypto(x: Rows, out: Rows):
    group = pl.make_tile_group(type=pl.TileType([1, 64], pl.DT_FP32), addrs=0, mutex_ids=[0, 1])
    for row in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
        tile = group.next()
        pl.load(tile, x, [row, 0])
        pl.add(tile, tile, tile)
        pl.store(out, tile, [row, 0])


ADDITION, STORE = (line_of(words, doubled._function) for words in ("TADD", "TSTORE"))


def place(file, words):
    (number,) = (n for n, line in enumerate(file.read_text().splitlines(), 1) if words in line)
    return f"{file}:{number}"


@pytest.mark.parametrize(("name", "words"), [("prelu.cpp", "TPRELU("), ("prelu.pto", "pto.tprelu")])
def test_the_tiles_of_a_line_come_as_arrays_under_their_names(rng, name, words):
    x, slope = rng.standard_normal((2, 70, 64), np.float32)
    with ptojax.watch(place(EXAMPLES / name, words)) as seen:
        out = ptojax.load(EXAMPLES / name).on(cores=2)(x, slope, x, 70)["out"]
    expected = np.where(x > 0, x, x * slope)
    assert [(s.core, s.trip) for s in seen] == [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)]
    for snapshot in seen:
        rows = slice(top := 16 * (2 * snapshot.trip + snapshot.core), top + 16)
        assert list(snapshot) == ["d", "a", "s", "tmp"]
        assert np.array_equal(snapshot["a"], x[rows]) and np.array_equal(snapshot["d"], expected[rows])
    assert np.array_equal(out, expected)


@pytest.mark.parametrize("settings", [{}, {"engine": "graph"}, {"lowered": True}], ids=str)
@pytest.mark.parametrize(
    ("kernel", "line", "name"),
    [(doubled, ADDITION, "buffers[1]"), (doubled_in_pypto, line_of("pl.add", doubled_in_pypto._function), "tile")],
    ids=["python", "pypto"],
)
def test_a_watch_picks_cores_and_trips_in_each_launch(rng, kernel, line, name, settings):
    run, (first, second) = kernel.on(cores=2, **settings), rng.standard_normal((2, 8, 64), np.float32)
    run(first, first)  # a trace from before the watch must not stand in
    with ptojax.watch(f"{__file__}:{line}", core=1, trip=[0, 2]) as seen:
        results = [run(x, x)["out"] for x in (first, second)]
    run(first, first)
    assert [(s.launch, s.core, s.trip) for s in seen] == [(0, 1, 0), (0, 1, 2), (1, 1, 0), (1, 1, 2)]
    assert np.array_equal([s[name][0] for s in seen], 2 * np.concatenate([first[[1, 5]], second[[1, 5]]]))
    assert np.array_equal(results, [2 * first, 2 * second])


def test_a_pipe_that_runs_ahead_does_not_change_what_an_earlier_line_saw():
    @ptojax.kernel(mixed=True)
    def kernel(x, out):
        if ptojax.core_kind() == "cube":
            staged = Tile((16, 16), "f32", "mat")
            TASSIGN(staged, 0)
            ptojax.wait_cross_core("FIX", 0)  # which holds back nothing but FIX
            TLOAD(staged, x[:16])
            TLOAD(staged, x[16:])
            ptojax.set_cross_core("MTE2", 1)
        else:
            ptojax.wait_cross_core("V", 1)
            ptojax.set_cross_core("V", 0)

    x = np.arange(512, dtype=np.float32).reshape(32, 16)
    with ptojax.watch(line_of("x[:16]", kernel._function)) as seen:
        kernel(x, x)
    assert np.array_equal(seen[0]["staged"], x[:16])


def test_a_watch_hides_no_race():
    @pl.jit
    def racy(x: Rows):
        tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
        pl.load(tile, x, [0, 0])
        pl.store(x, tile, [1, 0])

    with ptojax.watch(line_of("pl.load", racy._function)):
        assert [finding.kind for finding in racy.check(np.ones((2, 64), np.float32))] == ["race"]


def test_saved_arrays_need_only_numpy(tmp_path):
    x = np.arange(128).reshape(2, 64).astype(ml_dtypes.bfloat16)
    with ptojax.watch(f"{__file__}:{STORE + 2}") as seen:  # any line of the statement
        doubled(x, x)
    seen.save(tmp_path / "seen.npz")
    with np.load(tmp_path / "seen.npz") as saved:
        assert list(saved) == [f"buffers[{trip}].line{STORE}.launch0.core0.trip{trip}" for trip in (0, 1)]
        assert [array.tolist() for array in saved.values()] == (2 * np.arange(128.0)).reshape(2, 1, 64).tolist()


def test_what_ran_before_an_error_is_seen():
    x = np.ones((3, 64), np.float32)
    with ptojax.watch(ADDITION) as seen, pytest.raises(PtoError, match="outside its tensor"):
        doubled(x, x[:2])
    assert len(seen) == 3


def test_limits_and_bad_input(monkeypatch):
    x = np.ones((3, 64), np.float32)
    with ptojax.watch(ADDITION), pytest.warns(RuntimeWarning, match="cannot be shown under jit"):
        assert jax.jit(doubled)(x, x)["out"][0, 0] == 2
    monkeypatch.setattr(watching, "MAX_BYTES", 512)
    with ptojax.watch(ADDITION), pytest.raises(PtoError, match="choose a core or a trip"):
        doubled(x, x)
    for line, settings in [(f"{EXAMPLES}/prelu.cpp:999", {}), (0, {}), (3, {"core": -1}), (3, {"trip": "1"})]:
        with pytest.raises(PtoError):
            ptojax.watch(line, **settings)


def test_the_command_prints_a_few_short_snapshots_and_saves_all(tmp_path, capsys):
    line = place(EXAMPLES / "prelu.pto", "pto.tprelu")
    command = ["run", str(EXAMPLES / "prelu.pto"), "x=random", "slope=random", "out=zeros", "rows=1024", "--cores", "2"]
    assert main([*command, "--watch", line, "--watch-out", str(tmp_path / "all.npz")]) == 0
    printed = capsys.readouterr().out
    assert printed.count(", trip ") == 4 and "--watch-trip" in printed and len(printed) < 10_000
    with np.load(tmp_path / "all.npz") as saved:
        assert len(saved) == 64 * 4
    assert main([*command, "--watch", line, "--watch-core", "1", "--watch-trip", "7,30-40"]) == 0
    titles = [text.partition(", ")[2] for text in capsys.readouterr().out.splitlines() if ", trip " in text]
    assert titles == [f"launch 0, core 1, trip {trip}" for trip in (7, 30, 31)]
    assert main([*command, "--watch", line, "--watch-core", "2"]) == 0
    assert "Nothing was watched" in capsys.readouterr().err
    assert main([*command, "--watch-core", "2"]) == main([*command, "--watch", line, "--watch-trip", "3-1"]) == 2


def test_a_timeline_names_the_operands():
    x = np.ones((1, 64), np.float32)
    events = doubled_in_pypto.cost(x, x).perfetto()["traceEvents"]
    named = {event["name"]: event["args"].get("operands") for event in events}
    assert (named["TLOAD"], named["TADD"], named["TSTORE"]) == ("group[0], x", "group[0]", "out, group[0]")


def test_findings_name_tiles_as_cpp_does():
    x = np.ones((16, 64), np.float32)
    (race,) = ptojax.load(EXAMPLES / "racy.cpp").check(x, x, x, 16)
    assert "reads src1 (tile s), maybe before TLOAD on MTE2 writes dst (tile s)" in str(race)
