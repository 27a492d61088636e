"""C++ that takes a GlobalTensor or a ConvTile. One kernel is built, and `which` picks its part."""

from functools import partial

import numpy as np
import pytest

from ptojax import PtoError
from ptojax.builder.leniency import FOR_ALLOCATIONS
from ptojax.frontends.cpp import kernel as cpp_kernel
from ptojax.frontends.cpp.addresses import DEVICE, Arrays
from ptojax.isa.operands import Window
from ptojax.isa.regions import Memory
from ptojax.numerics.dtypes import U8
from support.cpp import line_of, loaded

SOURCE = """\
template <class T, Layout L = Layout::ND>
using Any = GlobalTensor<T, Shape<>, Stride<>, L>;
template <TileType Loc, class T, int R, int C, BLayout B, SLayout S = SLayout::NoneBox, int F = 512>
using Sized = Tile<Loc, T, R, C, B, DYNAMIC, DYNAMIC, S, F>;
constexpr auto VEC = TileType::Vec, MAT = TileType::Mat;
constexpr int BYTES = 8192, OTHER = 0x8000;

struct Given {
    __gm__ uint8_t *x, *out;
    __gm__ int32_t* n;  // five sizes, five strides, and two more numbers
    template <class T, Layout L = Layout::ND>
    Any<T, L> at(__gm__ uint8_t* p) {
        return {(__gm__ T*)p, {n[0], n[1], n[2], n[3], n[4]}, {n[5], n[6], n[7], n[8], n[9]}};
    }
    void show(bool is_mat, int address = 0) {
        if (is_mat) copy_cbuf_to_ubuf((__ubuf__ void*)0, (__cbuf__ void*)0, 0, 1, BYTES / 32, 0, 0);
        copy_ubuf_to_gm(out, (__ubuf__ void*)(uint64_t)address, 0, 1, BYTES / 32, 0, 0);
    }
    template <Layout L, class Dst>
    void load(Dst dst) {
        TASSIGN<0>(dst);
        TLOAD(dst, at<typename Dst::DType, L>(x));
        show(Dst::Loc == MAT);
    }
    template <class Dst, class Src>
    void convert(Dst dst, Src src) {
        Vec<float, 8, 8> tmp;
        copy_gm_to_ubuf((__ubuf__ void*)0, x, 0, 1, BYTES / 32, 0, 0);
        TASSIGN(src, 0), TASSIGN(dst, OTHER);
        TTRANS(dst, src, tmp);
        show(false, OTHER);
    }
};

template <Layout L, int... Sizes>
using Image = ConvTile<VEC, float, (Sizes * ...), L, ConvTileShape<Sizes...>>;
using Map = ConvTile<MAT, float, 2048, Layout::NC1HWC0, ConvTileShape<1, 2, DYNAMIC, 4, 8>>;
static_assert(is_conv_tile_v<Map> && !is_tile_data_v<Map> && Map::dynamicDimCount == 1 && Map::isDynamicDim[2]);
static_assert(TileShape2D<half, 32, 64, Layout::NZ>::staticShape[1] == 4);
static_assert(BaseShape2D<uint8_t, 32, 6, Layout::MX_A_ZZ>::staticStride[1] == 96);

void convolve(Given g, int fault) {
    Map map(int64_t(4));
    TileLeft<float, 16, 64> left;
    TileRight<float, 64, 16> right;
    TileAcc<float, 16, 16> product;
    ConvTile<MAT, float, 1024, Layout::FRACTAL_Z, ConvTileShape<8, 1, 16, 8>> filters;
    TLOAD(map, g.at<float, Layout::NC1HWC0>(g.x));
    TLOAD(filters, Any<float, Layout::FRACTAL_Z>((__gm__ float*)g.x + 256, {1, 8, 1, 16, 8}, {0, 128, 128, 8, 1}));
    const uint8_t sides[] = {1, 0, 0, 0};
    map.SetPadListArray(sides), map.SetPadList(fault == 1 ? 4 : 3, 1), map.SetPadValue(3);
    map.SetFilterH(2), map.SetFilterW(2), map.SetTranspose(fault == 2), map.SetChannelSize(fault == 3 ? 0 : 16);
    if (fault != 4) map.SetFmapH(map.GetShape(2)), map.SetFmapW(4);
    SETFMATRIX<Map, SetFmatrixMode::FMATRIX_B_MANUAL>(map);
    SET_IMG2COL_PADDING<Map, SetFmatrixMode::FMATRIX_B_MANUAL>(map);
    SET_IMG2COL_RPT<Map, SetFmatrixMode::FMATRIX_B_MANUAL>(map);
    TIMG2COL<decltype(left), Map, SetFmatrixMode::FMATRIX_B_MANUAL>(left, map);
    TMOV(right, filters);
    TMATMUL(product, left, right);
    Matrix<float, 16, 16> plain((__gm__ float*)g.out);
    Matrix<half, 16, 16> scaled((__gm__ half*)g.out + 512);
    TSTORE<STPhase::Final>(plain, product);
    TSTORE<decltype(product), decltype(scaled), AtomicType::AtomicNone, ReluPreMode::NormalRelu>(
        scaled, product, 0x3f000000);
}

__global__ AICORE void k(int which, __gm__ uint8_t* x, __gm__ int32_t* n, __gm__ uint8_t* out) {
    Given g{x, out, n};
    const int rows = n[10], cols = n[11];
    using Rows = Sized<VEC, float, 16, 16, BLayout::RowMajor>;
    using Left = Sized<MAT, uint8_t, 32, 8, BLayout::RowMajor, SLayout::RowMajor, 32>;
    using Right = Sized<MAT, uint8_t, 8, 32, BLayout::ColMajor, SLayout::ColMajor, 32>;
    Rows tile(rows, cols);
    Tile<VEC, int32_t, 1, 8, BLayout::RowMajor, 1, 4> indices;
    TLOAD(indices, Matrix<int32_t, 1, 4>(n + 12));
    switch (which) {
        case 0: return g.load<Layout::ND>(tile);
        case 1: return g.load<Layout::DN>(Sized<VEC, float, 16, 16, BLayout::ColMajor>(rows, cols));
#if __NPU_ARCH__ != 2201
        case 2: return g.load<Layout::NZ>(
            Sized<MAT, float4_e2m1x2_t, 32, 256, BLayout::ColMajor, SLayout::RowMajor>(rows, cols));
#endif
        case 3: return g.load<Layout::MX_A_ND>(Left(rows, cols));
        case 4: return g.load<Layout::MX_A_DN>(Left(rows, cols));
        case 5: return g.load<Layout::MX_A_ZZ>(Left(rows, cols));
        case 6: return g.load<Layout::MX_B_DN>(Right(rows, cols));
        case 7: return g.load<Layout::MX_B_ND>(Right(rows, cols));
        case 8: return g.load<Layout::MX_B_NN>(Right(rows, cols));
        case 9: TEXPANDS(tile, 1), TSTORE(g.at<float>(out), tile); return;
        case 10: TASSIGN(tile, 0), MGATHER(tile, g.at<float>(x), indices); return g.show(false);
        case 11: TEXPANDS(tile, 1);
            MSCATTER<Coalesce::Row, ScatterAtomicOp::Add, ScatterOOB::Skip, ScatterConflict::Default>(
                g.at<float>(out), tile, indices);
            return;
        case 12: return g.convert(Image<Layout::GNC1HWC0, 2, 2, 2, 2, 4, 4>(), Image<Layout::GNCHW, 2, 2, 8, 2, 4>());
        case 13: return g.convert(Image<Layout::FRACTAL_Z, 12, 1, 16, 8>(), Image<Layout::NC1HWC0, 16, 2, 2, 3, 8>());
        case 14: return g.convert(Image<Layout::NCHW, 2, 13, 2, 4>(), Image<Layout::NC1HWC0, 2, 2, 2, 4, 8>());
        case 15: return convolve(g, rows);
        case 16: TPREFETCH(tile, g.at<float>(x));
            TPRINT<PrintFormat::Width8_Precision2>(g.at<float, Layout::DN>(x));
            return;
        case 18: return g.load<Layout::ND>(Sized<MAT, float, 16, 16, BLayout::ColMajor, SLayout::RowMajor>(rows, cols));
        case 19: TLOAD(indices, Matrix<int32_t, 1, 8>(n)); return;
        case 20: TSTORE(g.at<float>(out), TileAcc<float, 16, 16>()); return;
        case 21: TSUBVIEW(tile, Vec<float, 2, 16>(), 0, n[0]); return;
        case 22: TLOAD(Map(int64_t(4)), g.at<float, Layout::NC1HWC0>(x)); return;
        case 17: {
            uint64_t before, after;
            asm volatile("MOV %0, SYS_CNT\\n" : "+l"(before));
            while ((after = get_sys_cnt()) < before + 5) {}
            *out = after > before;
        }
    }
}
"""
FLOATS = np.arange(1, 2049, dtype=np.float32)
BYTES = (np.arange(8192) % 251).astype(np.uint8)
INDICES = [3, 0, 3, 1]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("transfers"), SOURCE, "k")


def arguments(which, x=FLOATS, shape=(1,), strides=(1,), valid=(1, 1), out=2048):
    numbers = [*[1] * (5 - len(shape)), *shape, *[0] * (5 - len(strides)), *strides, *valid, *INDICES]
    return which, x.view(np.uint8), np.array(numbers, np.int32), np.zeros(4 * out, np.uint8)


def run(kernel, which, x=FLOATS, *args, **kwargs):
    return np.asarray(kernel(*arguments(which, x, *args, **kwargs))["out"]).view(x.dtype)


def strided(x, shape, strides):
    return x[np.tensordot(strides, np.indices(shape), 1)]


@pytest.mark.parametrize("target", ["a2a3", "a5"])
def test_leading_axes_count_as_rows_or_as_columns(kernel, target):
    rows = run(kernel.on(target), 0, FLOATS, (2, 3, 2, 5), (500, 100, 20, 1), (12, 5))[:256].reshape(16, 16)
    assert np.array_equal(rows[:12, :5], strided(FLOATS, (2, 3, 2, 5), (500, 100, 20, 1)).reshape(12, 5))
    columns = run(kernel.on(target), 1, FLOATS, (2, 5, 3), (100, 1, 20), (5, 6))[:256].reshape(16, 16)
    assert np.array_equal(columns[:6, :5], strided(FLOATS, (2, 3, 5), (100, 20, 1)).reshape(6, 5))


@pytest.mark.parametrize(("target", "pitch"), [("a2a3", 17), ("a5", 20)])
def test_the_tensor_says_how_many_rows_move_and_the_tile_how_long_they_are(kernel, target, pitch):
    given = 0, FLOATS, (4, 8), (20, 1), (3, 5)
    rows = run(kernel.on(target), *given)[:256].reshape(16, 16)
    assert np.array_equal(rows[:4, :5], strided(FLOATS, (4, 5), (pitch, 1)))
    assert any("[rule window-shape]" in str(found) for found in kernel.on(target).check(*arguments(*given)))


def test_sizes_of_a_4_bit_type_count_half_bytes(kernel):
    tile = run(kernel, 2, BYTES, (2, 2, 1, 16, 64), (8192, 2048, 1024, 64, 1), (16, 256))[:4096].reshape(4, 32, 32)
    assert np.array_equal(tile[:, :16], strided(BYTES, (2, 2, 16, 32), (4096, 1024, 32, 1)).reshape(4, 16, 32))


@pytest.mark.parametrize(("first", "order"), [(3, 1), (6, -1)])
def test_scales_become_fractals_of_16_pairs(kernel, first, order):
    def lines(which, shape, strides, count):
        stored = run(kernel, which, BYTES, shape, strides, (count, 6)[::order])[:256]
        return stored.reshape(2, 4, 16, 2).transpose(0, 2, 1, 3).reshape(32, 4, 2)[:, :3]

    def filled(pairs):
        return np.pad(pairs, ((0, 12), (0, 0), (0, 0)))

    assert np.array_equal(lines(first, (20, 3, 2), (10, 2, 1), 20), filled(strided(BYTES, (20, 3, 2), (10, 2, 1))))
    assert np.array_equal(lines(first + 1, (3, 20, 2), (50, 2, 1), 20), filled(strided(BYTES, (20, 3, 2), (2, 50, 1))))
    fractals = strided(BYTES, (2, 16, 3, 2), (160, 2, 32, 1)).reshape(32, 3, 2)
    assert np.array_equal(lines(first + 2, (2, 3, 16, 2), (160, 32, 2, 1), 32), fractals)


@pytest.mark.parametrize("engine", ["step", "graph"])
def test_only_past_a_hosts_block_do_loads_read_zeros_and_stores_vanish(kernel, engine, monkeypatch):
    given = 0, FLOATS[:43], (4, 8), (20, 1), (4, 8)
    with pytest.raises(PtoError, match="src lies outside its tensor"):
        run(kernel, *given)
    monkeypatch.setattr(cpp_kernel, "launch", partial(cpp_kernel.launch, concessions=FOR_ALLOCATIONS))
    rows = run(kernel.on(engine=engine), *given)[:256].reshape(16, 16)
    assert np.array_equal(rows[:4, :8], strided(np.pad(FLOATS[:43], (0, 40)), (4, 8), (20, 1)))
    assert run(kernel.on(engine=engine), 9, FLOATS, (8, 16), (16, 1), (8, 16), out=21).tolist() == [1] * 21
    assert [x.severity for x in kernel.check(*arguments(*given)) if "past the end" in str(x)] == ["warning"]
    with pytest.raises(PtoError, match="src lies outside its tensor"):
        run(kernel.on(strict=True), *given)
    with pytest.raises(PtoError, match="of x, which has 172"):
        run(kernel, 0, FLOATS[:43], (2, 8), (1 << 20, 1), (2, 8))


@pytest.mark.parametrize(("target", "pitch"), [("a2a3", 20), ("a5", 8)])
def test_only_a2a3_reads_the_stride_of_a_table(kernel, target, pitch):
    table = (4, 8), (20, 1), (4, 8)
    gathered = run(kernel.on(target), 10, FLOATS, *table)[:256].reshape(16, 16)
    assert np.array_equal(gathered[:4, :8], strided(FLOATS, (4, 8), (pitch, 1))[INDICES])
    sums = run(kernel.on(target), 11, FLOATS, *table)
    assert np.array_equal(strided(sums, (4, 8), (pitch, 1)), np.repeat([[1], [1], [0], [2]], 8, 1))


@pytest.mark.parametrize(
    ("which", "target", "shape", "order"),
    [
        (12, "a5", (2, 2, 2, 4, 2, 4), (0, 1, 2, 4, 5, 3)),
        (13, "a5", (16, 12, 8), (1, 0, 2)),
        (14, "a2a3", (2, 2, 8, 8), (0, 1, 3, 2)),
    ],
)
def test_ttrans_converts_formats(kernel, which, target, shape, order):
    want = FLOATS[: np.prod(shape)].reshape(shape).transpose(order).ravel()
    assert np.array_equal(run(kernel.on(target), which)[: want.size], want)


def test_a_convolution_takes_its_walk_from_the_settings(kernel, rng):
    x = rng.integers(-3, 4, 2048).astype(np.float32)
    padded = np.pad(x[:256].reshape(2, 4, 4, 8), ((0, 0), (0, 1), (1, 0), (0, 0)), constant_values=3)
    patches = np.lib.stride_tricks.sliding_window_view(padded, (2, 2), (1, 2))
    want = np.einsum("bhwcij,bijnc->hwn", patches, x[256:1280].reshape(2, 2, 2, 16, 8)).ravel()
    out = run(kernel, 15, x, (1, 2, 4, 4, 8), (256, 128, 32, 8, 1), (0, 1))
    assert np.array_equal(out[:256], want)
    assert np.array_equal(out[256:384].view(np.float16), np.maximum(want / 2, 0))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((2, BYTES, (4, 1, 16, 64), (1024, 1024, 64, 1), (16, 256)), "sizes of a fractal are DYNAMIC"),
        ((2, BYTES, (4, 2, 8, 64), (1024, 512, 64, 1), (16, 256)), "fractals are 8x64 and not 16x64"),
        ((3, BYTES, (2, 20, 3, 2), (200, 10, 2, 1), (20, 6)), "not one matrix of pairs"),
        ((10, FLOATS, (4, 16), (16, 1), (4, 8)), "rows have 16 elements and the tile's 8"),
        ((18, FLOATS, (16, 16), (16, 1), (16, 16)), "fix its leading sizes at 1"),
        ((19,), "fix different sizes"),
        ((20, FLOATS, (16, 32), (32, 1)), "the chip may store nothing"),
        ((21, FLOATS, (1,), (1,), (3, 8)), "exceeds that of src"),
        ((21, FLOATS, (65536, 1, 1, 1, 1)), "the chip takes 0"),
        ((22, FLOATS, (1, 2, 5, 4, 8), (320, 160, 32, 8, 1)), "but the ConvTile 1x2x4x4x8"),
    ],
)
def test_check_names_what_the_vendors_library_refuses(kernel, given, message):
    assert any(message in str(found) for found in kernel.check(*arguments(*given)))


def test_sdma_is_refused_by_name(tmp_path):
    with pytest.raises(PtoError, match="TPREFETCH_ASYNC is SDMA code"):
        loaded(tmp_path, "__global__ void k() { TPREFETCH_ASYNC(x, context); }")


@pytest.mark.parametrize(
    ("fault", "words", "message"),
    [
        (1, "SetPadListArray", "pad list has the indices 0 to 3, not 4"),
        (2, "TIMG2COL", "after SetTranspose is not supported"),
        (3, "TIMG2COL", "needs SetChannelSize"),
        (4, "SETFMATRIX", "needs SetFmapH and SetFmapW"),
    ],
)
def test_what_is_missing_or_refused_is_named(kernel, fault, words, message):
    with pytest.raises(PtoError, match=f"k.cpp:{line_of(SOURCE, words)}: .*{message}"):
        run(kernel, 15, FLOATS, (1, 2, 4, 4, 8), (256, 128, 32, 8, 1), (fault, 1))


def test_a_whole_tensor_is_prefetched_and_printed(kernel, capsys):
    kernel(*arguments(16, FLOATS, (2, 2, 2), (100, 1, 10)))
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if "TPRINT" not in line]
    assert rows == [["1.00", "11.00"], ["2.00", "12.00"], ["101.00", "111.00"], ["102.00", "112.00"]]


def test_a_wait_for_the_clock_ends(kernel):
    assert run(kernel, 17, BYTES)[0] == 1


def test_a_pointer_belongs_to_the_device_block_that_it_is_near():
    arrays, far = Arrays(), 1 << 30
    for owner, start in (("first", DEVICE), ("second", DEVICE + far)):
        arrays.on_device[start] = Window.dense(Memory("gm", None, owner, 8), 0, U8, (8,))
    found = (arrays.pointer(DEVICE + offset) for offset in (100, far - 6))
    assert [(x.memory.owner, x.start) for x in found] == [("first", 100), ("second", -6)]
    with pytest.raises(PtoError, match="points into no array"):
        arrays.pointer(DEVICE + far // 2)
