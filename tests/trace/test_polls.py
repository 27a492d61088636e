"""Cores that read memory in a loop until another core changes it."""

import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TSTORE, PtoError, Tile, block_idx, block_num

FLAGS = np.zeros((4, 8), np.int32)


def test_each_core_waits_for_the_next():
    @ptojax.kernel
    def relay(flags):
        own, tile = block_idx(), Tile((1, 8), "i32")
        seen = int(own == block_num() - 1)
        while not seen:
            if own % 2:
                seen = flags.get_value(own + 1, 0)
            else:
                TLOAD(tile, flags[own + 1 : own + 2])
                seen = tile.get_value(0, 0)
        flags.set_value(own, 0, 2 * seen)

    np.testing.assert_array_equal(relay.on(cores=4)(FLAGS)["flags"][:, 0], [16, 8, 4, 2])


def test_the_awaited_store_may_stand_behind_a_wait_on_another_pipe():
    @ptojax.kernel(mixed=True)
    def answer(x, flags):
        if ptojax.core_kind() == "cube":
            while not flags.get_value(0, 0):
                pass
            ptojax.set_cross_core("S", 0)
        elif not ptojax.sub_block_idx():
            ptojax.wait_cross_core("V", 0)
            tile = Tile((4, 8), "i32")
            TSTORE(flags, tile, TLOAD(tile, x))

    np.testing.assert_array_equal(answer(FLAGS + 7, FLAGS)["flags"], FLAGS + 7)


def test_a_poll_that_nothing_ends_is_an_error():
    @ptojax.kernel
    def stuck(flags):
        while not flags.get_value(0, 1):
            pass

    with pytest.raises(PtoError, match=r"(?s)test_polls.py:\d+.*keeps reading 0 at byte 4 of flags, and no core"):
        stuck.on(cores=3, max_instructions=30_000)(FLAGS)
