"""Flags, events, barriers between cores, and kernels that read memory as they are recorded."""

import signal
import threading

import jax
import numpy as np
import pytest

import ptojax
from ptojax import (
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_V,
    SYNCALL,
    TASSIGN,
    TEXPANDS,
    TLOAD,
    TMUL,
    TSTORE,
    PtoError,
    Tile,
    block_idx,
    block_num,
    set_flag,
    wait_flag,
)
from support import ENGINES, line_of

X = np.arange(1, 9, dtype=np.int32)[None]


def placed(address):
    tile = Tile((1, 8), "i32")
    TASSIGN(tile, address)
    return tile


@pytest.mark.parametrize("engine", ENGINES)
def test_a_wait_holds_its_pipe_until_a_later_set(engine):
    @ptojax.kernel
    def backwards(x, out):
        a, b = placed(0), placed(32)
        wait_flag(PIPE_MTE2, PIPE_V, 0)
        squared = TMUL(b, a, a)
        TSTORE(out, b, squared)
        TLOAD(a, x)
        set_flag(PIPE_MTE2, PIPE_V, 0)

    assert backwards.on(engine=engine)(X, 0 * X)["out"].tolist() == (X * X).tolist()
    text = str(backwards.trace(X, X))
    assert text.index("tload") < text.index("pto.tmul") < text.index("{event = 3}") < text.index("{waits = [3]}")


def test_unplaced_tiles_stay_in_order_behind_a_wait():
    @ptojax.kernel
    def held_up(out):
        tile = Tile((1, 8), "i32")
        wait_flag(PIPE_MTE2, PIPE_V, 1)
        TEXPANDS(tile, 7)
        TSTORE(out, tile)
        set_flag(PIPE_MTE2, PIPE_V, 1)

    assert held_up(X)["out"].tolist() == [[7] * 8]


def test_a_wait_without_its_set_is_a_deadlock():
    @ptojax.kernel
    def one_short():
        set_flag(PIPE_V, PIPE_MTE3, 0)
        for _ in range(2):
            wait_flag(PIPE_V, PIPE_MTE3, 0)

    (finding,) = one_short.on(cores=4).check()
    assert (finding.kind, finding.lines) == ("deadlock", (line_of(one_short, "wait_flag"),))
    with pytest.raises(PtoError, match="PIPE_MTE3 of core 0 waits for flag 0 from PIPE_V, but no set_flag"):
        one_short()


def test_nothing_passes_a_full_barrier():
    @ptojax.kernel
    def set_too_late():
        wait_flag(PIPE_MTE2, PIPE_V, 0)
        ptojax.pipe_barrier(ptojax.PIPE_ALL)
        set_flag(PIPE_MTE2, PIPE_V, 0)

    (finding,) = set_too_late.check()
    assert finding.lines == (line_of(set_too_late, "wait_flag"), line_of(set_too_late, "set_flag"))


@pytest.mark.parametrize("engine", ENGINES)
def test_syncall_shows_each_core_the_others_stores(engine):
    @ptojax.kernel
    def rotate_twice(x):
        tile = Tile((1, 8), "i32")
        for _ in range(2):
            TLOAD(tile, x[(block_idx() + 1) % block_num()])
            SYNCALL()
            TSTORE(x[block_idx()], tile)
            SYNCALL()

    x = np.arange(40, dtype=np.int32).reshape(5, 8)
    assert rotate_twice.on(cores=5, engine=engine)(x)["x"].tolist() == np.roll(x, -2, axis=0).tolist()


def test_a_core_that_skips_syncall_is_named():
    @ptojax.kernel
    def uneven(x):
        if block_idx() != 1:
            SYNCALL()
            x.get_value(0, 0)

    with pytest.raises(PtoError, match="core 0 waits for core 1, which never arrives"):
        uneven.on(cores=3)(X)


@ptojax.kernel
def relay(counts, fail_on):
    """In each round, every core reads its neighbour's count into Python and stores one more."""
    tile = Tile((1, 8), "i32")
    for _ in range(3):
        seen = counts.get_value((block_idx() + 1) % block_num(), 0)
        assert seen != fail_on
        SYNCALL()
        TEXPANDS(tile, seen + 1)
        TSTORE(counts[block_idx()], tile)
        SYNCALL()


@pytest.mark.parametrize("engine", ENGINES)
def test_cores_pause_for_values_that_others_write(engine):
    counts = np.repeat(np.array([[0], [10], [20], [30]], np.int32), 8, axis=1)
    assert relay.on(cores=4, engine=engine)(counts, None)["counts"][:, 0].tolist() == [33, 3, 13, 23]


def test_a_failure_on_a_paused_core_ends_them_all():
    ended = []

    @ptojax.kernel
    def watched(counts):
        try:
            relay._function(counts, 21)
        finally:
            ended.append(block_idx())

    with pytest.raises(AssertionError):
        watched.on(cores=4)(np.repeat(np.array([[0], [10], [20], [30]], np.int32), 8, axis=1))
    assert sorted(ended) == [0, 1, 2, 3]


@pytest.mark.parametrize("core", range(3))
def test_ctrl_c_stops_whichever_core_is_running(core, ctrl_c):
    went_on = []

    @ptojax.kernel
    def interrupted(x):
        SYNCALL()
        x.get_value(0, 0)
        if block_idx() == core:
            signal.raise_signal(signal.SIGINT)
            went_on.append(core)

    with pytest.raises(KeyboardInterrupt):
        interrupted.on(cores=3)(X)
    assert not went_on


def test_thousands_of_cores_pause_on_one_thread():
    threads = []

    @ptojax.kernel
    def meet(x):
        SYNCALL()
        x.get_value(0, 0)
        threads.append(threading.get_ident())

    meet.on(cores=3000)(X)
    assert threads == [threading.get_ident()] * 3000


@ptojax.kernel
def square_until_large(x, limit, out):
    tile = Tile((1, 8), "i32")
    TLOAD(tile, x)
    while tile.get_value(0, 1) < limit.get_value(0):
        TMUL(tile, tile, tile)
    TSTORE(out, tile)


def test_branching_on_a_computed_value():
    assert square_until_large(X, np.array([10], np.int32), X)["out"].tolist() == (X**4).tolist()


def test_only_traced_values_cannot_be_read():
    limit = np.array([3], np.int32)
    assert jax.jit(lambda out: square_until_large(X, limit, out))(X)["out"].tolist() == (X**2).tolist()
    with pytest.raises(PtoError, match=f":{line_of(square_until_large, 'while')}: a value that JAX is tracing"):
        jax.jit(lambda x: square_until_large(x, limit, X))(X)


def test_reading_outside_a_tensor_is_a_finding():
    (finding,) = square_until_large.check(X, np.zeros(0, np.int32), X)
    assert finding.kind == "out-of-bounds"


@ptojax.kernel(mixed=True)
def swap_rows(x, out, second_signals=True):
    """Each vector core puts a row into the cube's memory, and the cube stores both."""
    shared = [Tile((1, 8), "f32", "mat") for _ in range(2)]
    for row, tile in enumerate(shared):
        ptojax.TASSIGN(tile, 32 * row)
    block, half = ptojax.block_idx(), ptojax.sub_block_idx()
    if ptojax.core_kind() == "cube":
        ptojax.wait_cross_core("MTE3", 3)
        for row, tile in enumerate(shared):
            ptojax.TSTORE(out[block, row : row + 1], tile)
    else:
        ptojax.TLOAD(shared[1 - half], x[block, half : half + 1])
        if second_signals or not half:
            ptojax.set_cross_core("MTE2", 3)


def test_a_cube_waits_for_both_of_its_vector_cores():
    x = np.arange(48, dtype=np.float32).reshape(3, 2, 8)
    run = swap_rows.on("cpu_sim", cores=3)
    assert np.array_equal(run(x, 0 * x)["out"], x[:, ::-1])
    (finding,) = run.check(x, 0 * x, second_signals=False)
    assert "the cube of block 0 waits for event 3 from vector core 1 of block 0" in str(finding)


def test_a_pipe_passes_a_wait_between_cores_only_when_it_must():
    def order(is_needed):
        @ptojax.kernel(mixed=True)
        def exchange():
            if ptojax.core_kind() == "cube":
                ptojax.wait_cross_core("MTE1", 0)
                ptojax.set_cross_core("FIX", 1)
            else:
                if is_needed:
                    ptojax.wait_cross_core("V", 1)
                ptojax.set_cross_core("V", 0)

        trace = exchange.trace()
        assert not trace.findings
        return [instr.pipe.name for instr in trace.instrs if instr.core == 0]

    assert (order(False), order(True)) == (["MTE1", "FIX"], ["FIX", "MTE1"])


def test_a_mutex_is_taken_in_program_order():
    @ptojax.kernel
    def hand_over():
        ptojax.wait_flag("S", "MTE2", 0)
        for pipe in ("MTE2", "V"):
            ptojax.get_buf(pipe, 5)
            ptojax.rls_buf(pipe, 5)
        ptojax.set_flag("S", "MTE2", 0)

    assert [instr.pipe.name for instr in hand_over.trace().instrs] == ["S", "MTE2", "MTE2", "MTE2", "V", "V"]
