"""How C++ spells products, moves between tiles, and views."""

import numpy as np
import pytest

from ptojax import PtoError
from support.cpp import loaded
from support.moves import stored

DRAINING = """
using Acc = TileAcc<float, 32, 64>;
using Words = Tile<TileType::Scaling, uint64_t, 1, 64>;
using Floats = Vec<float, 32, 64>;
using Halves = Vec<half, 32, 64>;
using Corner = Tile<TileType::Vec, half, 32, 64, BLayout::RowMajor, 20, 48>;
template <class T, int R, int C>
using Nz = Tile<TileType::Mat, T, R, C, BLayout::ColMajor, R, C, SLayout::RowMajor>;
constexpr auto RELU = ReluPreMode::NormalRelu;
constexpr auto SECOND = AccToVecMode::SingleModeVec1;
constexpr uint64_t TWO = 0x40000000;

__global__ AICORE void drain(__gm__ float* a, __gm__ float* b, __gm__ uint64_t* scales, __gm__ uint8_t* out, int how) {
    Vec<uint8_t, 32, 256> bytes; Floats floats; Halves halves; Corner corner;
    TASSIGN(bytes, 0); TASSIGN(floats, 0); TASSIGN(halves, 0); TASSIGN(corner, 0);
#ifdef __DAV_CUBE__
    Nz<float, 32, 16> ma; Nz<float, 16, 64> mb; Tile<TileType::Mat, uint64_t, 1, 64> mw;
    TileLeft<float, 32, 16> left; TileRight<float, 16, 64> right; Acc acc; Words words;
    Matrix<float, 32, 16> ga(a); Matrix<float, 16, 64> gb(b); Matrix<uint64_t, 1, 64> gw(scales);
    TLOAD(ma, ga); TLOAD(mb, gb); TLOAD(mw, gw);
    TMOV(left, ma); TEXTRACT(right, mb); TMOV(words, mw);
    left.SetMadTF32Mode(RoundMode::CAST_RINT);
    if (how) left.ResetMadMode();
    TMATMUL<AccPhase::Final>(acc, left, right);
    wait_intra_block(PIPE_FIX, 1);
    wait_intra_block(PIPE_FIX, 17);
    switch (how) {
        case 0: case 1: TMOV(floats, acc); break;
        case 2: TMOV<STPhase::Final, Floats, Acc, AccToVecMode::DualModeSplitM, RELU>(floats, acc); break;
        case 3: TMOV<Halves, Acc, Words, SECOND>(halves, acc, words); break;
        case 4: TMOV<Halves, Acc>(halves, acc, TWO); break;
        case 5: TEXTRACT(corner, acc, 3, 16); break;
        case 6: TEXTRACT<Corner, Acc, SECOND, RELU>(corner, acc, TWO, 3, 16); break;
        case 7: TEXTRACT_FP(corner, acc, words, 3, 16); break;
        case 8: TINSERT_IMPL<Floats, Acc, AccToVecMode::DualModeSplitN>(floats, acc, 0, 8); break;
        case 9: TEXTRACT<Corner, Acc, RELU>(corner, acc, 3, 16); break;
        case 10: TMOV_FP(floats, acc, words); break;
        case 11: TMOV<Halves, Acc, AccToVecMode::DualModeSplitM>(halves, acc); break;
        case 12: TEXTRACT_FP(corner, acc, 3, 16); break;
        case 13: left.SetMadTF32Mode(RoundMode::CAST_FLOOR); break;
        case 14: TMOV_FP(floats, acc, halves); break;
    }
    set_intra_block(PIPE_FIX, 0);
    set_intra_block(PIPE_FIX, 16);
#else
    Matrix<uint8_t, 32, 256> mine(out + get_subblockid() * 32 * 256);
    TLOAD(bytes, mine);
    set_intra_block(PIPE_MTE2, 1);
    wait_intra_block(PIPE_MTE3, 0);
    TSTORE(mine, bytes);
#endif
}
"""
WHOLE = np.eye(32, 16, dtype=np.float32) - np.eye(32, 16, -16, dtype=np.float32)
A, B = WHOLE * np.float32(1 + 2**-13), (np.arange(1024, dtype=np.float32).reshape(16, 64) % 61 - 30)
SCALES = np.arange(64, dtype=np.float32) % 5 + 1
C, NOTHING = A @ B, np.zeros((0, 0), np.float32)
CORNER, SCALED = C[3:23, 16:], C * SCALES


@pytest.fixture(scope="module")
def drain(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("cube"), DRAINING, flags=["--cce-aicore-arch=dav-c310"])


def arguments(how):
    return A, B, SCALES.view(np.uint32).astype(np.uint64), np.zeros((2, 32 * 256), np.uint8), how


def rules(trace):
    return [str(finding).rpartition("[rule ")[2].partition("]")[0] for finding in trace.findings]


@pytest.mark.parametrize(
    ("how", "dtype", "parts", "warned"),
    [
        (0, np.float32, (WHOLE @ B, NOTHING), []),
        (1, np.float32, (C, NOTHING), []),
        (2, np.float32, np.split(np.maximum(C, 0), 2), []),
        (3, np.float16, (NOTHING, SCALED), []),
        (4, np.float16, (2 * C, NOTHING), []),
        (5, np.float16, (CORNER, NOTHING), []),
        (6, np.float16, (NOTHING, np.maximum(2 * CORNER, 0)), []),
        (7, np.float16, (SCALED[3:23, 16:], NOTHING), []),
        (8, np.float32, [np.pad(half, ((0, 0), (8, 0))) for half in np.hsplit(C, 2)], []),
        (9, np.float16, (CORNER, NOTHING), ["relu"]),
        (10, np.float32, (C, NOTHING), ["pre-quant"]),
    ],
)
def test_each_way_out_of_an_accumulator(drain, how, dtype, parts, warned):
    for got, part in zip(drain(*arguments(how))["out"], parts, strict=True):
        want = np.zeros((32, 64), dtype)
        want[: len(part), : part.shape[1]] = part
        assert np.array_equal(got.view(dtype)[: want.size].reshape(want.shape), want)
    assert rules(drain.trace(*arguments(how))) == warned


@pytest.mark.parametrize(
    ("how", "message"),
    [(11, "neither scales nor converts"), (12, "fp must be a Tile"), (13, "not CAST_FLOOR"), (14, "fp must be u64")],
)
def test_misuse_is_named(drain, how, message):
    with pytest.raises(PtoError, match=message):
        drain(*arguments(how))


REARRANGING = """
using Pairs = float4_e2m1x2_t;
template <class T, int R, int C, int VR = R, int VC = C, CompactMode Packing = CompactMode::Null>
using Nz = Tile<TileType::Vec, T, R, C, BLayout::ColMajor, VR, VC, SLayout::RowMajor, 512, PadValue::Null, Packing>;
static_assert(GetTileOffset<Nz<half, 32, 64>>(17, 18) == 32 * 16 + 17 * 16 + 2);
static_assert(is_Nz_layout<Nz<half, 32, 64>>::value && !is_boxed_tile<Vec<half, 1, 16>>);
static_assert(GetTileOffset<TileRight<float, 16, 32>>(9, 17) == 32 * 8 + 17 * 8 + 1);

template <class T>
T at(int address) { T tile; TASSIGN(tile, address); return tile; }

__global__ AICORE void rearrange(__gm__ int8_t* x, __gm__ int8_t* out, int how) {
    auto src = at<Vec<int8_t, 32, 128>>(0), dst = at<Vec<int8_t, 32, 128>>(4096);
    auto pairs = at<Vec<Pairs, 32, 128>>(0);
    Matrix<int8_t, 32, 128> given(x), result(out);
    TLOAD(src, given); TLOAD(dst, result);
    if (how == 0) {
        auto first = at<Nz<int8_t, 33, 64, 16, 64, CompactMode::RowPlusOne>>(4096);
        auto second = at<Nz<int8_t, 16, 64>>(6144);
        TEXTRACT(first, second, src, 2, 5, 16);
    } else if (how == 1) {
        auto first = at<Nz<Pairs, 16, 128>>(4096);
        auto second = at<Nz<Pairs, 16, 64, 1, 1>>(6144);
        TEXTRACT(first, second, pairs, 2, 64, 3, 7);
    } else if (how == 2) {
        auto part = at<Vec<Pairs, 16, 32>>(4096);
        TEXTRACT(part, pairs, 2, 64);
    } else {
        auto whole = at<Nz<int8_t, 64, 64>>(0);
        Vec<int8_t, 1, 128> view, row = at<Vec<int8_t, 1, 128>>(4096);
        TSUBVIEW(view, whole, how == 3 ? 0 : 32, 32);
        TMOV(row, view);
    }
    TSTORE(result, dst);
}
"""
X = np.random.default_rng(0).integers(-128, 128, (32, 128), np.int8)


@pytest.fixture(scope="module")
def rearrange(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("cube"), REARRANGING)


@pytest.mark.parametrize(
    ("how", "parts", "warned"),
    [
        (0, {0: X[2:18, 5:37], 17 * 32: X[2:18, 37:69], 2048: stored(X[16:, :64], "nz", 32)}, []),
        (1, {0: stored(X[2:18, 32:96], "nz", 32), 2048: X[3, 7]}, []),
        (2, {0: X[2:18, 64:96]}, ["row-bytes"]),
        (3, {0: X[16]}, []),
        (4, {0: X.ravel()[2080:2208]}, ["origin"]),
    ],
)
def test_columns_and_origins_count_as_in_the_vendors_library(rearrange, how, parts, warned):
    want = np.zeros(X.size, np.int8)
    for start, part in parts.items():
        want[start : start + part.size] = part.ravel()
    assert np.array_equal(rearrange(X, np.zeros_like(want), how)["out"], want)
    assert rules(rearrange.trace(X, want, how)) == warned
