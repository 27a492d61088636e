"""How C++ spells conversions, quantisation, padding and merges."""

import numpy as np
import pytest

from ptojax import PtoError
from support import assert_same_bits
from support.cpp import loaded

SOURCE = """
template <class T, int R, int C, int Rows = R, int Cols = C, auto Pad = PadValue::Null>
using Part = Tile<TileType::Vec, T, R, C, BLayout::RowMajor, Rows, Cols, SLayout::NoneBox, 512, Pad>;
template <class T> using Window = Matrix<typename T::DType, T::ValidRow, T::ValidCol>;
template <class T> void load(T& tile, uint8_t* at) { TLOAD(tile, Window<T>((typename T::DType*)at)); }
template <class T> void store(uint8_t* at, T& tile) { TSTORE(Window<T>((typename T::DType*)at), tile); }
template <class T> void store_bytes(uint8_t* at, T& tile) {
    Vec<uint8_t, 1, T::Numel * sizeof(typename T::DType)> bytes;
    TASSIGN(bytes, (uint64_t)tile.data());
    store(at, bytes);
}

__global__ AICORE void k(__gm__ uint8_t* x, __gm__ uint8_t* out, int which) {
    if (which == 0) {
        using List = Vec<float, 1, 8>;
        using Best = Part<float, 1, 8, 1, 4>;
        using All = Vec<float, 1, GETMRGSORTTMPSIZE<List, List, List>()>;
        List a, b, c;
        Best best;
        All all, tmp;
        MrgSortExecutedNumList n;
        load(a, x), load(b, x + 32), load(c, x + 64);
        TMRGSORT<Best, All, List, List, List, true>(best, n, tmp, a, b, c);
        TMRGSORT<All, All, List, List, 0>(all, n, tmp, a, b);
        const uint16_t counts[] = {n.mrgSortList0, n.mrgSortList1, n.mrgSortList2, n.mrgSortList3};
        for (int i = 0; i < 4; ++i) ((float*)out)[i] = counts[i];
        store(out + 64, best);
    } else if (which == 1) {
        Part<half, 1, 16, 1, 3> src;
        Part<half, 1, 16, 1, 16, PadValueCustom(half(-1))> same;
        Part<int16_t, 1, 32, 1, 32, PadCustom<-2>> wider;
        load(src, x);
        TFILLPAD(same, src);
        TFILLPAD<TFillPadMode::Expand>(wider, src);
        store(out, same), store(out + 32, wider);
    } else if (which == 2) {
        using Mat = Tile<TileType::Mat, half, 16, 16, BLayout::ColMajor, 3, 16, SLayout::RowMajor>;
        Mat a, b;
        load(a, x);
        TFILLPAD<Mat, PadValue::Zero>(a, b);
    } else if (which == 3) {
        Vec<half, 1, 128> src;
        Vec<int32_t, 1, 8> offsets;
        Vec<float, 1, 64> dst;
        load(src, x);
        for (int i = 0; i < 8; ++i) offsets.SetValue(i, 224 - 32 * i);
        TGATHERB(dst, src, offsets);
        store(out, dst);
    } else if (which == 4) {
        Part<int64_t, 2, 8, 2, 4> src;
        Vec<int64_t, 2, 8> dst;
        load(src, x), TEXPANDS(dst, 0);
        TGATHER<decltype(dst), decltype(src), MaskPattern::P1010>(dst, src);
        store(out, dst);
    } else if (which == 5) {
        Part<half, 2, 64, 2, 32> src;
        Vec<uint8_t, 1, 128> dst;
        Vec<uint8_t, 1, 32> exp;
        Vec<half, 1, 16> max, scaling;
        load(src, x), TEXPANDS(dst, 0), TEXPANDS(exp, 0);
        TQUANT<1, MxQuantAlg::OcpMxFp8E4M3>(dst, src, &exp, &max, &scaling);
        store(out, dst), store(out + 128, exp);
    } else if (which == 6) {
        Vec<float, 8, 32> src;
        Vec<uint8_t, 8, 32> dst;
        Tile<TileType::Vec, float, 8, 1, BLayout::ColMajor> scale, offset;
        TEXPANDS(src, 3);
        for (int i = 0; i < 8; ++i) scale.SetValue(i, i), offset.SetValue(i, 1);
        TQUANT<QuantType::INT8_ASYM>(dst, src, scale, &offset);
        store(out, dst);
    } else if (which == 7) {
        Part<bfloat16_t, 1, 32, 1, 3> src;
        Part<float4_e2m1x2_t, 1, 32, 1, 3> dst;
        TASSIGN(dst, 0), TEXPANDS(src, 1);
        TCVT<true>(dst, src, RoundMode::CAST_RINT);
        store_bytes(out, dst);
    } else if (which == 8) {
        Vec<half, 2, 32> src;
        Vec<int4b_t, 2, 32> dst;
        TASSIGN(dst, 0), TEXPANDS(src, 9);
        TCVT(dst, src, RoundMode::CAST_RINT, SaturationMode::OFF);
        store_bytes(out, dst);
    } else {
        Vec<half, 1, 32> tile;
        TQUANT<1, MxQuantAlg::Hif4>(tile, tile, &tile, &tile, &tile);
    }
}
"""
OUT = np.zeros(256, np.uint8)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("shuffles"), SOURCE, "k")


def run(kernel, which, x=OUT):
    return np.asarray(kernel(x.view(np.uint8), OUT, which)["out"])


def test_a_merge_tells_how_far_it_got_in_each_list(kernel):
    keys = np.float32([9, 6, 2, 1, 8, 7, 5, 4, 10, 3, 0, -1])
    records = np.stack([keys, np.arange(12, dtype=np.float32)], 1).ravel()
    assert run(kernel, 0, records).view(np.float32)[np.r_[:4, 16:20]].tolist() == [2, 4, 1, 0, 10, 8, 9, 0]
    assert not kernel.check(records.view(np.uint8), OUT, 0)


def test_padding_takes_a_mode_a_custom_value_and_another_type(kernel):
    x = np.float16([1, 2, 3])
    want = np.concatenate([x, np.full(13, -1, np.float16), x, np.full(29, -2, np.int16).view(np.float16)])
    assert_same_bits(run(kernel, 1, x).view(np.float16)[:48], want)


def test_in_mat_memory_only_dst_is_padded(kernel):
    (finding,) = kernel.check(OUT, OUT, 2)
    assert finding.severity == "warning" and "only padded" in str(finding)


def test_blocks_are_gathered_as_any_type(kernel):
    x = np.arange(256, dtype=np.uint8)
    assert_same_bits(run(kernel, 3, x), x.reshape(8, 32)[::-1].ravel())


def test_rows_of_picked_long_integers_are_spaced(kernel):
    assert run(kernel, 4, np.arange(8)).view(np.int64)[:8].tolist() == [1, 3, 0, 0, 5, 7, 0, 0]


def test_flat_results_of_quantising_are_spaced_as_the_source(kernel):
    out = run(kernel, 5, np.float16([1, 4]).repeat(32))
    assert_same_bits(out[:128], np.uint8([0x78, 0, 0x78, 0]).repeat(32))  # 256 in f8e4m3
    assert out[128:132].tolist() == [127 - 8, 0, 127 - 6, 0]


def test_an_offset_needs_no_scratch_before_it(kernel):
    assert_same_bits(run(kernel, 6), (3 * np.arange(8, dtype=np.uint8) + 1).repeat(32))


def test_short_floats_are_converted_in_pairs_into_cleared_rows(kernel):
    assert run(kernel, 7)[:16].tolist() == [0x22] + [0] * 15


def test_a_row_of_short_integers_has_a_byte_for_each_column(kernel):
    assert (run(kernel.on("cpu_sim"), 8)[:64].reshape(2, 32)[:, :16] == 0x99).all()


def test_an_algorithm_of_another_chip_is_refused(kernel):
    with pytest.raises(PtoError, match="MxQuantAlg::Hif4 is not supported"):
        run(kernel, 9)
