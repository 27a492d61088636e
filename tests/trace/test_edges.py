"""A run, check and cost read one account of what waits for what."""

import numpy as np
import pytest

import ptojax
from ptojax import PIPE_MTE2, PIPE_MTE3, PIPE_V, TEXP, TLOAD, TSTORE, get_buf, rls_buf, set_flag, wait_flag
from ptojax.trace.edges import EdgeKind
from support.check import flag, only, placed

X = np.arange(512, dtype=np.float32).reshape(8, 64)


def spans(kernel):
    return {span.instruction: (span.start, span.start + span.cycles) for span in kernel.cost(X, X).timeline}


def test_each_answered_wait_is_an_edge():
    @ptojax.kernel
    def kernel(x, out):
        tile = placed(0)
        get_buf(PIPE_MTE2, 1)
        TLOAD(tile, x)
        rls_buf(PIPE_MTE2, 1)
        get_buf(PIPE_V, 1)
        done = TEXP(tile, tile)
        wait_flag(PIPE_V, PIPE_MTE3, 0)
        TSTORE(out, tile, done)
        set_flag(PIPE_V, PIPE_MTE3, 0)
        rls_buf(PIPE_V, 1)

    trace = kernel.trace(X, X)
    names = [instr.op.name for instr in trace.instrs.table.program()]
    assert [(names[earlier], names[later], kind) for earlier, later, kind in trace.edges] == [
        ("rls_buf", "get_buf", EdgeKind.MUTEX),
        ("set_flag", "wait_flag", EdgeKind.FLAG),
        ("TEXP", "TSTORE", EdgeKind.EVENT),
    ]


@pytest.mark.parametrize("is_lowered", [False, True])
def test_a_mutex_orders_from_its_release_wherever_that_stands(is_lowered):
    @ptojax.kernel
    def copy(x, out):
        tile = placed(0)
        get_buf(PIPE_MTE2, 0)
        get_buf(PIPE_MTE3, 0)
        TSTORE(out, tile)
        rls_buf(PIPE_MTE3, 0)
        TLOAD(tile, x)
        rls_buf(PIPE_MTE2, 0)

    copy = copy.on(lowered=is_lowered)
    np.testing.assert_array_equal(copy(X, np.zeros_like(X))["out"], X)
    assert copy.check(X, X) == []
    assert spans(copy)["TSTORE"][0] >= spans(copy)["TLOAD"][1]


def test_a_release_that_waits_for_the_next_taker_is_a_deadlock():
    @ptojax.kernel
    def kernel():
        get_buf(PIPE_V, 0)
        get_buf(PIPE_MTE2, 0)
        flag(PIPE_MTE2, PIPE_V)
        rls_buf(PIPE_V, 0)
        rls_buf(PIPE_MTE2, 0)

    assert "PIPE_MTE2 of core 0 waits for mutex 0, which PIPE_V can release only after" in str(
        only(kernel.check(), "deadlock")
    )
    assert kernel() == {}
