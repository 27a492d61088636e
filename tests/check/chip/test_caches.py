"""The scalar unit reaches global memory through a cache of 64-byte lines, which only dcci keeps in step."""

import numpy as np
import pytest

import ptojax
from ptojax import SYNCALL, TEXPANDS, TLOAD, TSTORE, block_idx, dcci, pipe_barrier
from support.check import only, placed

X = np.zeros((1, 64), np.int32)


def store_tile(x, first):
    tile = placed(0, (1, 8), "i32")
    TSTORE(x[:, first : first + 8], tile, TEXPANDS(tile, 1))


ACTIONS = {
    "set": lambda x, at: x.set_value(0, at, 7),
    "get": lambda x, at: x.get_value(0, at),
    "store": store_tile,
    "load": lambda x, first: TLOAD(placed(64, (1, 8), "i32"), x[:, first : first + 8]),
    "flush": lambda x, at=None: dcci(None if at is None else x[:, at:]),
    "print": ptojax.TPRINT,
    "drain": lambda x: pipe_barrier("ALL"),
    "meet": lambda x: SYNCALL(),
}


def launch(text):
    """Each core's steps, such as `set 3, meet`, with bars between the cores."""
    cores = [[step.split() for step in steps.split(",")] for steps in text.split("|")]

    def body(x):
        for name, *numbers in cores[block_idx()]:
            ACTIONS[name](x, *map(int, numbers))

    return ptojax.kernel(body).on("a2a3", cores=len(cores))


@pytest.mark.parametrize(
    "text",
    [
        "set 15 | set 16",
        "set 0, set 1, get 0, get 2",
        "get 0 | get 1 | load 0",
        "set 0, print",
        "set 0 | load 8",
        "set 0 | store 16",
        "set 0, flush 15, meet | meet, set 1",
        "set 0, flush, meet | meet, load 0",
        "set 0, flush 0, meet | meet, get 0",
        "set 0, flush, drain, load 0",
        "set 0, flush, drain, store 8",
        "store 8, drain, set 0",
        "store 0, meet | meet, get 0",
        "get 0, meet, meet, flush 0, get 0 | meet, store 0, meet",
        "get 0, meet, meet, get 0 | meet, store 8, meet",
    ],
)
def test_what_the_cache_cannot_spoil_is_clean(text):
    assert launch(text).check(X) == []


@pytest.mark.parametrize(
    ("text", "severity", "phrase"),
    [
        ("set 0 | set 15", "error", "may undo"),
        ("set 0, flush | set 1, flush", "error", "may undo"),
        ("set 0, meet | meet, set 1", "error", "may undo"),
        ("set 0, meet | meet, set 0", "error", "may undo"),
        ("set 0, flush, meet | get 2, meet, set 1", "error", "may undo"),
        ("set 0 | store 8", "error", "may undo"),
        ("store 8 | set 0", "error", "may undo"),
        ("set 0, drain, store 8", "error", "may undo"),
        ("set 0, drain, store 0", "error", "may undo"),
        ("store 8, set 0", "error", "may undo"),
        ("get 0, drain, store 8, drain, set 0", "error", "may undo"),
        ("set 0, meet | meet, load 0", "warning", "after the store"),
        ("set 0, meet | meet, flush, get 0", "warning", "after the store"),
        ("set 0, flush 16, meet | meet, get 0", "warning", "after the store"),
        ("set 0, meet, flush | meet, get 0", "warning", "after the store"),
        ("set 0, drain, load 0", "warning", "after the store"),
        ("get 8, meet, meet, get 0 | meet, store 0, meet", "warning", "before reading it again"),
        ("get 0, meet, meet, get 0 | meet, set 0, flush, meet", "warning", "before reading it again"),
        ("get 0, drain, store 0, drain, get 0", "warning", "before reading it again"),
    ],
)
def test_what_it_can_is_reported_and_still_runs(text, severity, phrase):
    finding = only(launch(text).check(X), "race", severity)
    assert phrase in str(finding) and "bytes [0, 64) of x" in str(finding)
    assert launch(text).trace(X).first_error is None


@pytest.mark.parametrize(
    "text", ["set 0 | set 0", "set 0 | load 0", "store 0 | set 0", "get 0 | set 0", "set 0, load 0"]
)
def test_a_plain_race_is_not_reported_twice(text):
    assert "maybe before" in str(only(launch(text).check(X), "race"))


def test_a_printed_trace_keeps_its_flushes():
    for flush, count in (("flush 0", 0), ("flush", 0), ("flush 16", 1)):
        printed = ptojax.parse(str(launch(f"set 0, {flush}, meet | meet, load 0").trace(X)))
        assert len(printed.check(X)) == count


@pytest.mark.parametrize(
    ("flush", "count"),
    [
        ("", 1),
        ("pto.cmo.cacheinvalid %out single_cache_line : !pto.ptr<i32>", 0),
        ("pto.cmo.cacheinvalid %far single_cache_line : !pto.ptr<i32>", 1),
        ("pto.cmo.cacheinvalid all #pto.address_space<gm>", 0),
    ],
)
def test_assembly_flushes(flush, count):
    kernel = ptojax.parse(f"""func.func @k(%out: !pto.ptr<i32>) {{
      %c0 = arith.constant 0 : index
      %c16 = arith.constant 16 : index
      %seven = arith.constant 7 : i32
      %far = pto.addptr %out, %c16 : !pto.ptr<i32> -> !pto.ptr<i32>
      %block = pto.get_block_idx
      %i = arith.index_cast %block : i64 to index
      %is_first = arith.cmpi eq, %i, %c0 : index
      scf.if %is_first {{
        pto.store_scalar %seven, %out[%c0] : !pto.ptr<i32>, i32
        {flush}
      }}
      pto.syncall
      %value = pto.load_scalar %out[%c0] : !pto.ptr<i32> -> i32
      return
    }}""")
    assert len(kernel.on(cores=2).check(X)) == count


@pytest.mark.parametrize(("row", "is_whole", "count"), [(1, False, 0), (0, False, 1), (0, True, 0)])
def test_pypto_flushes(row, is_whole, count):
    ptojax.install_pypto()
    import pypto_pro.language as pl

    lines = pl.CacheLine.ENTIRE_DATA_CACHE if is_whole else pl.CacheLine.SINGLE_CACHE_LINE

    @pl.jit()
    def k(shared: pl.Tensor[[2, 32], pl.DT_INT32], out: pl.Tensor[[2, 32], pl.DT_INT32]):
        with pl.section_vector():
            if pl.get_block_idx() == 0:
                shared[1, 3] = 7
                pl.system.dcci(shared, [row, 0], cache_line=lines)
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            out[pl.get_block_idx(), 0] = shared[1, 3]

    assert len(k.on(cores=2).check(X.reshape(2, 32), X.reshape(2, 32).copy())) == count
