"""Blocks run on several threads only where that cannot change a bit, an error or the order of prints."""

import signal
import threading

import numpy as np
import pytest

import ptojax
from ptojax import TADD, TADDS, TLOAD, TSTORE, Tile, block_idx, block_num
from ptojax.engine.step import reporting, threads
from ptojax.engine.step.code_slots import CodeSlot
from ptojax.kernels import flash_attention
from support import Compilations, assert_same_bits, line_of
from support.fusion import fusing, threading_blocks


@ptojax.kernel
def doubled(x, out, width=8, reach=0, shift=0):
    """Each block has `width` columns. It stores `reach` more, and loads from `shift` to their left in `out`."""
    a, b = (Tile((1, 32), x.dtype, valid=(1, width + reach)) for _ in range(2))
    left = 8 + width * block_idx()
    for row in range(len(x)):
        TLOAD(a, x[row, left : left + width + reach])
        TLOAD(b, out[row, left - shift : left - shift + width + reach])
        TADD(a, a, b)
        TSTORE(out[row, left : left + width + reach], a)


@pytest.mark.parametrize("dtype", [np.int16, np.int64])
@pytest.mark.parametrize("after", [0, 0.3, 1])
@pytest.mark.parametrize(("reach", "shift"), [(0, 0), (1, 0), (0, 1)], ids=["apart", "both store", "one loads"])
def test_one_element_in_common_keeps_blocks_on_one_thread(reach, shift, after, dtype, rng):
    x, out = rng.integers(99, size=(2, 20, 64)).astype(dtype)
    want = out.copy()
    for left in range(8, 8 + 5 * 7, 7):
        columns = np.arange(left, left + 7 + reach)
        want[:, columns] = x[:, columns] + want[:, columns - shift]
    with fusing(everything=True), threading_blocks(after=after) as counts:
        assert_same_bits(doubled.on(cores=5)(x, out, 7, reach, shift)["out"], want)
    assert len(counts) == (0 if reach or shift or after == 1 else 1)


def test_atomic_sums_keep_their_order(rng):
    @ptojax.kernel
    def total(x, out):
        tile = Tile((1, 8), "f32")
        TLOAD(tile, x[block_idx()])
        TSTORE(out, tile, atomic="add")

    x = (rng.normal(size=(16, 8)) * 10.0 ** rng.integers(-6, 6, (16, 8))).astype(np.float32)
    with threading_blocks() as counts:
        assert_same_bits(total.on(cores=16)(x, 0 * x[0])["out"], np.cumsum(x, axis=0)[-1])
    assert not counts


def test_the_cores_of_a_mixed_block_stay_together(rng):
    kernel, shapes = flash_attention.problem(m=100, n=64, k=32, tile_m=32, tile_n=32)
    tensors = {name: rng.normal(size=x.shape).astype(x.dtype) for name, x in shapes.items()}
    want = kernel.on(cores=4)(**tensors)
    with threading_blocks(most=16) as counts:
        got = kernel.on(cores=4)(**tensors)
    assert counts == [4]
    for name in want:
        assert_same_bits(got[name], want[name])


def test_threads_compile_a_program_once(rng):
    x = rng.integers(99, size=(9, 64), dtype=np.int32)
    with fusing(everything=True), threading_blocks() as counts, Compilations() as compilations:
        doubled.on(cores=3)(x, x)
    assert counts == [3] and compilations.count == 1


def test_the_first_error_in_the_trace_is_raised():
    @ptojax.kernel
    def lookup(table, indices, out):
        values, where, found, scratch = (Tile((1, 8), dtype) for dtype in ("f32", "i32", "f32", "i32"))
        TLOAD(values, table)
        for row in range(block_idx(), len(out), block_num()):
            TLOAD(where, indices[row])
            if block_idx() == 1:
                ptojax.TGATHER(found, values, where, scratch)  # second block
            else:
                ptojax.TGATHER(found, values, where, scratch)
            TSTORE(out[row], found)

    indices = np.zeros((300, 8), np.int32)
    indices[[298, 2]] = 8  # the last trip of the second block, and the first of the third
    with threading_blocks() as counts, pytest.raises(ptojax.PtoError, match=f":{line_of(lookup, 'second block')}: "):
        lookup.on(cores=3)(np.zeros(8, np.float32), indices, indices.astype(np.float32))
    assert counts == [3]


def test_a_launch_that_prints_keeps_to_one_thread(capsys):
    @ptojax.kernel
    def counting(x):
        tile = Tile((1, 8), "i32")
        TLOAD(tile, x)
        TADDS(tile, tile, block_idx())
        ptojax.TPRINT(tile)

    with threading_blocks() as counts:
        counting.on(cores=4)(np.zeros(8, np.int32))
    lasts = [line.split()[-1] for line in capsys.readouterr().out.splitlines() if not line.startswith("TPRINT")]
    assert lasts == ["0", "1", "2", "3"] and not counts


@pytest.mark.parametrize(("seconds", "is_threaded"), [(1e-6, False), (1, True)])
def test_threads_are_for_launches_that_spend_their_time_computing(seconds, is_threaded, monkeypatch):
    names, call = set(), CodeSlot.call

    def timed(slot, *arguments):
        results, slot.seconds = call(slot, *arguments), seconds
        names.add(threading.current_thread().name)
        return results

    monkeypatch.setattr(CodeSlot, "call", timed)
    monkeypatch.setattr("ptojax.engine.step.whole_run.usable_cores", lambda: 2)
    x = np.ones((64, 64), np.uint32 if is_threaded else np.uint16)
    assert (np.asarray(doubled.on(cores=4)(x, x, 5)["out"])[:, 8:28] == 2).all()
    assert (names != {threading.current_thread().name}) == is_threaded


def test_ctrl_c_stops_every_thread(ctrl_c, monkeypatch):
    calls, call, is_reported = [], CodeSlot.call, threading.Event()

    def held_up(slot, *arguments):
        calls.append(slot)
        if len(calls) > 1500:
            is_reported.wait(30)
        return call(slot, *arguments)

    def interrupt(done, total):
        is_reported.set()
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(CodeSlot, "call", held_up)
    monkeypatch.setattr(threads, "_SECONDS_BETWEEN_REPORTS", 0.01)
    x, before = np.ones((4000, 64), np.int32), set(threading.enumerate())
    with fusing(everything=False), threading_blocks(), reporting(interrupt), pytest.raises(KeyboardInterrupt):
        doubled.on(cores=3)(x, x)
    assert len(calls) < 6000 and set(threading.enumerate()) <= before
