"""`print` and `breakpoint()` in a kernel, and the frames that an error leaves for a debugger."""

import sys
import traceback

import jax
import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from support.vf import line_of, pl, vf

Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_INT32]
X = np.arange(256, dtype=np.int32).reshape(4, 64)
IS_LOUD = False


def new_group():
    return pl.make_tile_group(type=pl.TileType([1, 64], pl.DT_INT32), addrs=0, mutex_ids=[0, 1])


@pl.jit
def talking(x: Rows, rows: int):
    group, state = new_group(), pl.struct("State", seen=0)
    for row in pl.range(pl.get_block_idx(), rows, pl.get_block_num()):
        tile = group.next()
        pl.load(tile, x, [row, 0])
        state.seen += 1
        print(f"{pl.get_block_idx()}:{row}", state.seen, tile[0, :2].tolist(), group.current().sum(), x[0, 0], sep="|")
        pl.printf("after %d\n", row)
        pl.add(tile, tile, tile)
        pl.store(x, tile, [row, 0])
    if IS_LOUD:
        print("never")


def said(core, row, count):
    return [f"{core}:{row}|{count}|{X[row, :2].tolist()}|{X[row].sum()}|0", f"after {row}"]


def test_print_sees_names_as_they_stand_and_tiles_as_arrays(capsys):
    for _ in range(2):
        assert np.array_equal(talking[2](X.copy(), 4)["x"], 2 * X)
        assert capsys.readouterr().out.splitlines() == said(0, 0, 1) + said(0, 2, 2) + said(1, 1, 1) + said(1, 3, 2)


def test_check_warns_of_one_that_the_vendors_compiler_would_meet_and_prints_nothing(capsys):
    line = line_of("print(f", talking._function)
    for rows in (0, 4):
        (finding,) = talking.check(jax.ShapeDtypeStruct(X.shape, X.dtype), rows)
        assert (finding.severity, finding.lines) == ("warning", (line,)) and "pl.printf" in str(finding)
    assert capsys.readouterr().out == ""


def test_what_is_printed_before_an_error_shows(capsys):
    with pytest.raises(PtoError, match="outside its tensor"):
        talking(X[:2].copy(), 4)
    assert capsys.readouterr().out.splitlines() == said(0, 0, 1) + said(0, 1, 2)[:1]


@pytest.mark.parametrize(("is_typo", "shown"), [(0, "0"), (1, "<16x16 f32 tile without data>")])
def test_a_cube_that_fails_after_waiting_for_its_vector_cores_still_prints(capsys, is_typo, shown):
    @pl.jit
    def kernel(x: pl.Tensor[[16, 16], pl.DT_FP32], is_typo: int):
        tile = pl.make_tile(pl.TileType([16, 16], pl.DT_FP32, target_memory=pl.MemorySpace.Mat), addr=0)
        with pl.section_vector():
            pl.system.set_cross_core(pipe=pl.PipeType.V, event_id=0)
        with pl.section_cube():
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE2, event_id=0)
            pl.load(tile, x, [0, 0])
            print(tile if isinstance(tile, str) else np.count_nonzero(tile))
            if is_typo:
                pl.lode(tile, x, [0, 0])
            pl.load(tile, x, [8, 0])
            print("too late")

    with pytest.raises(PtoError):
        kernel(np.zeros((16, 16), np.float32), is_typo)
    assert capsys.readouterr().out == f"{shown}\n"


def test_under_jit_a_tile_has_no_data(capsys):
    @pl.jit
    def kernel(x: Rows):
        tile = new_group().next()
        pl.load(tile, x, [0, 0])
        print(7, tile)
        pl.store(x, tile, [1, 0])

    assert np.array_equal(jax.jit(kernel.on())(X)["x"][1], X[0])
    assert capsys.readouterr().out == "7 <1x64 i32 tile without data>\n"


@pl.vector_function
def doubling(tile, times):
    every = vf.create_mask(dtype=pl.DT_INT32)
    for trip in pl.range(times):
        lanes = vf.load_align(tile)
        print(trip, times, lanes[1], every.all())
        vf.store_align(tile, vf.add(lanes, lanes, every), every)
        vf.mem_bar()


def test_print_in_a_vector_function_sees_registers_on_every_trip_of_every_call(capsys):
    @pl.jit
    def kernel(x: Rows):
        tile = new_group().next()
        pl.load(tile, x, [0, 0])
        for _ in pl.range(3):
            doubling(tile, 2)
        pl.store(x, tile, [0, 0])

    assert np.array_equal(kernel(X.copy())["x"][0], 64 * X[0])
    assert capsys.readouterr().out.splitlines() == [f"{n % 2} 2 {2**n} True" for n in range(6)]
    assert [finding.lines for finding in kernel.check(X)] == [(line_of("print", doubling.function),)]


def test_breakpoint_stops_in_a_frame_of_the_kernel(monkeypatch):
    @pl.jit
    def kernel(x: Rows):
        tile = new_group().next()
        for row in pl.range(4):
            pl.load(tile, x, [row, 0])
            if row % 2:
                breakpoint()

    def hook():
        frame = sys._getframe(1)
        seen = eval("row, tile.tolist(), pl.get_block_num()", frame.f_globals, frame.f_locals)
        stops.append((frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno, *seen))

    stops, line = [], line_of("breakpoint()", kernel._function)
    monkeypatch.setattr(sys, "breakpointhook", hook)
    kernel(X.copy())
    assert stops == [("kernel", __file__, line, row, [X[row].tolist()], 1) for row in (1, 3)]


def fetch(tile, x, row, is_typo):
    if is_typo and row == 4:
        pl.lode(tile, x, [row, 0])
    pl.load(tile, x, [row, 0])


@pl.jit
def failing(x: Rows, is_typo: int):
    tile = new_group().next()
    for trip in pl.range(6):
        fetch(tile, x, trip, is_typo)


@pytest.mark.parametrize(("is_typo", "words"), [(0, "pl.load"), (1, "pl.lode")])
def test_an_error_has_only_the_users_frames_with_their_names(is_typo, words):
    with pytest.raises(PtoError) as caught:
        failing(X.copy(), is_typo)
    _, (outer, call), (inner, line) = traceback.walk_tb(caught.tb)
    assert (outer.f_code.co_name, call) == ("failing", line_of("fetch(", failing._function))
    assert (inner.f_code.co_name, line) == ("fetch", line_of(words, fetch))
    assert outer.f_locals["trip"] == inner.f_locals["row"] == 4 and np.array_equal(inner.f_locals["tile"], X[3:])


def test_a_python_kernel_keeps_its_own_frames_and_loses_ours():
    @ptojax.kernel
    def kernel(x, fault):
        assert fault != "assert"
        ptojax.TLOAD(ptojax.Tile((8, 64), "f33" if fault == "type" else "i32"), x[:8])

    for fault in ("assert", "type", "bounds"):
        with pytest.raises((AssertionError, PtoError)) as caught:
            kernel(X, fault)
        assert [frame.f_code.co_name for frame, _ in traceback.walk_tb(caught.tb)][1:] == ["kernel"]
