"""A kernel's own reads of a tile: which of them need the launch's data, and what they give."""

import jax
import numpy as np
import pytest

from ptojax import PtoError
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


def test_only_what_comes_from_an_array_needs_its_data(kernel):
    out = jax.jit(lambda x: kernel(x, OUT, 0, 9)["out"])(X)
    assert np.array_equal(out[:, :9], np.array(expected(X))[:, :9])
    with pytest.raises(PtoError, match="get_value cannot depend on it"):
        jax.jit(lambda x: kernel(x, OUT, 0, 10)["out"])(X)
