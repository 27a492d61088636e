"""A kernel's own reads of a tile: which of them need the launch's data, and what they give."""

import jax
import numpy as np
import pytest

from ptojax import PtoError
from ptojax.cost import chips
from ptojax.launch.sampling import surveyed
from ptojax.launch.survey import Survey
from support.cpp import loaded

SOURCE = """\
__global__ AICORE void kernel(__gm__ int* x, __gm__ int* out, int first, int last) {
    Vec<int, 4, 8> all;
    Vec<int, 1, 8> counted, copied;
    Tile<TileType::Vec, int, 2, 8, BLayout::RowMajor, 2, 3> corner;
    TASSIGN(all, 0), TASSIGN(counted, 0), TASSIGN(copied, 32), TASSIGN(corner, 64);
    for (int trip = 0; trip < 2; ++trip) {
        TEXPANDS(all, 7 + trip), TCI<decltype(counted), int, 0>(counted, 20), pipe_barrier(PIPE_ALL);
        TLOAD(copied, Matrix<int, 1, 8>(x)), TEXPANDS(corner, -1), pipe_barrier(PIPE_ALL);
        all.SetValue(8, 100 + trip);
        for (int i = first; i < last; ++i) out[32 * trip + i] = all.GetValue(i);
        pipe_barrier(PIPE_ALL);
    }
    if (first < last) return;
    TEXPANDS(all, 1), pipe_barrier(PIPE_ALL);
    int seen[6] = {all.GetValue(0), all.GetValue(1)};
    copied.SetValue(0, 2), seen[2] = all.GetValue(8);
    all.data()[9] = 3, seen[3] = all.GetValue(9);
    TEXPANDS(all, 4), pipe_barrier(PIPE_ALL), seen[4] = all.GetValue(10);
    all.SetValue(3, 5), seen[5] = all.GetValue(3);
    for (int i = 0; i < 6; ++i) out[i] = seen[i];
}
"""
X, OUT = np.arange(50, 58, dtype=np.int32), np.zeros((2, 32), np.int32)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("elements"), SOURCE, flags="--cce-aicore-arch=dav-c220-vec")


def expected(x):
    return [[*range(20, 28), 100 + trip, *x[1:], *([-1] * 3 + [7 + trip] * 5) * 2] for trip in range(2)]


def test_each_element_holds_what_was_last_written_there(kernel):
    for x in (X, -X):
        assert kernel(x, OUT, 0, 32)["out"].tolist() == expected(x)


def test_what_was_read_ahead_is_dropped_when_it_changes(kernel):
    assert kernel(X, OUT, 0, 0)["out"][0, :6].tolist() == [1, 1, 2, 3, 4, 5]
    assert sum(x.op.name == "get_value" for x in kernel.trace(X, OUT, 0, 0).instrs) == 6


def test_only_what_comes_from_an_array_needs_its_data(kernel):
    out = jax.jit(lambda x: kernel(x, OUT, 0, 9)["out"])(X)
    assert np.array_equal(out[:, :9], np.array(expected(X))[:, :9])
    with pytest.raises(PtoError, match="get_value cannot depend on it"):
        jax.jit(lambda x: kernel(x, OUT, 0, 10)["out"])(X)


def test_a_long_loop_over_elements_is_no_poll_so_its_launch_is_sampled(tmp_path):
    source = """#include <kernel_operator.h>
    __global__ AICORE void k(__gm__ int* out) {
        Vec<int, 1, 320> tile;
        TASSIGN(tile, 0);
        if ASCEND_IS_AIV TEXPANDS(tile, 1), pipe_barrier(PIPE_ALL);
        for (int trip = 0; trip < 40; ++trip) {
            if ASCEND_IS_AIC ffts_cross_core_sync(PIPE_FIX, 0x21), wait_flag_dev(1);
            if ASCEND_IS_AIV {
                wait_flag_dev(0);
                for (int i = 0; i < 300 * get_subblockid(); ++i) tile.GetValue(i);
                ffts_cross_core_sync(PIPE_MTE3, 0x121);
            }
        }
    }"""
    kernel = loaded(tmp_path, source, flags="--cce-aicore-arch=dav-c220").on(cores=24)
    sample = surveyed(kernel, [OUT], {}, Survey(chips.chip("910B2", "a2a3"), 1000))
    assert len(sample.trace.instrs) < 12 * 40 * 300
