"""The raw conversion to 4-bit integers, the control register, and TTRI with its diagonal as a template argument."""

import numpy as np
import pytest

from ptojax import PtoError
from support.cpp import loaded

SOURCE = """\
__global__ AICORE void pack(__gm__ half* x, __gm__ uint8_t* out, int lanes, int step, uint64_t control) {
    Vec<half, 3, 128> in;
    Vec<uint8_t, 6, 64> packed;
    TASSIGN(in, 0), TASSIGN(packed, 0x400);
    TLOAD(in, Matrix<half, 3, 128>(x)), TLOAD(packed, Matrix<uint8_t, 6, 64>(out)), pipe_barrier(PIPE_ALL);
    set_ctrl(control), set_ctrl(sbitset0(get_ctrl(), 3)), SetContinuousMask(lanes);
    vconv_f162s4r((__ubuf__ void*)packed.data(), in.data(), 3, step, 1, 2, 8);
    vconv_f162s4f(packed.data() + 192, in.data(), 3, 1, 1, 2, 8), pipe_barrier(PIPE_ALL);
    TSTORE(Matrix<uint8_t, 6, 64>(out), packed);
}

__global__ AICORE void triangle(__gm__ float* out) {
    Vec<float, 8, 8> tile;
    TTRI<decltype(tile), 0, 2>(tile), pipe_barrier(PIPE_ALL);
    TSTORE(Matrix<float, 8, 8>(out), tile);
}
"""
X = np.random.default_rng(0).integers(-40, 40, (3, 128)).astype(np.float16) / 4
OUT, FLAGS = np.full((6, 64), 0x55, np.uint8), "--cce-aicore-arch=dav-c220-vec"


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("packing"), SOURCE, "pack", FLAGS)


@pytest.mark.parametrize("lanes", [128, 70])
def test_it_rounds_saturates_and_keeps_to_the_mask(pack, lanes):
    nibbles = np.vstack([np.rint(X), np.floor(X)]).clip(-8, 7).astype(np.int8) & 15
    want = np.where(
        np.arange(64) < lanes // 2, nibbles[:, ::2].view(np.uint8) + 16 * nibbles[:, 1::2].view(np.uint8), OUT
    )
    assert np.array_equal(pack(X, OUT, lanes, 1, 0)["out"], want)
    assert pack.check(X, OUT, lanes, 1, 0) == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [((128, 2, 0), "block strides of 1"), ((128, 1, 1 << 59), "saturation off"), ((128, 1, 1 << 56), "setting bit 56")],
)
def test_what_is_refused(pack, arguments, words):
    with pytest.raises(PtoError, match=words):
        pack(X, OUT, *arguments)


def test_a_diagonal_may_be_a_template_argument(tmp_path):
    out = loaded(tmp_path, SOURCE, "triangle", FLAGS)(np.zeros((8, 8), np.float32))["out"]
    assert np.array_equal(out, np.tri(8, k=2))
