"""Raw copies, and all that passes between the cores of a C++ kernel: events, barriers and queues."""

from enum import IntEnum

import numpy as np
import pytest

import ptojax
from support.cpp import line_of, loaded

Case = IntEnum(
    "Case",
    """WHOLE ROWS COLUMNS ODD SLOTS SCALED TYPED EVENT HARD SOFT POLL SHARED STRAY CUBE_WRITES COPIES PADS LOST
    WRONG_MEMORY WRAPS""",
)
SIZE, TRIPS = 32, 7
SOURCE = f"enum {{ NONE, {', '.join(case.name for case in Case)} }};\nconstexpr int N = {SIZE}, TRIPS = {TRIPS};\n"
SOURCE += """\
#include <kernel_operator.h>
#include <runtime/rt_ffts.h>
#ifdef PTO_NPU_ARCH_A5
constexpr bool A5 = true;
#else
constexpr bool A5 = false;
#endif
#define THEN pipe_barrier(PIPE_ALL)
template <TileType Where, int R, int C>
using Nz = Tile<Where, float, R, C, BLayout::ColMajor, R, C, SLayout::RowMajor>;
using Mat = Nz<TileType::Mat, N, N>;
using Acc = TileAcc<float, N, N>;
constexpr int BYTES = N * N * 4, FAR = 0x10000;
constexpr uint8_t THROUGH_GM = A5 ? DIR_C2V_GM : DIR_C2V;

template <class T>
T at(int address) { T tile; TASSIGN(tile, address); return tile; }
template <class T>
T fetched(float* from, int address = FAR) {
    T tile = at<T>(address);
    THEN, TLOAD(tile, Matrix<float, T::Rows, T::Cols, N>(from)), THEN;
    return tile;
}
Acc product(const Mat& first, float* w) {
    auto left = at<TileLeft<float, N, N>>(0);
    auto right = at<TileRight<float, N, N>>(0);
    Acc acc = at<Acc>(0);
    TMOV(right, fetched<Mat>(w, 2 * FAR)), TMOV(left, first), THEN;
    TMATMUL(acc, left, right), THEN;
    return acc;
}

template <TileSplitAxis Split>
void there_and_back(float* x, float* w, float* out, float* ring) {
    constexpr int R = N >> (Split == TILE_UP_DOWN), C = N >> (Split == TILE_LEFT_RIGHT);
    using Queue = TPipe<0, DIR_BOTH, BYTES, 2, 2, Split == TILE_NO_SPLIT>;
    using Sent = std::conditional_t<A5, Nz<TileType::Vec, R, C>, Vec<float, R, C>>;
    const int own = get_subblockid() * (R < N ? R * N : C % N);
    if (A5 && Split == TILE_NO_SPLIT && get_subblockid()) return;
    Queue queue(ring, 0, 0);
    for (int trip = 0; trip < TRIPS; ++trip) {
        if ASCEND_IS_AIC {
            Mat first;
            TPOP<Queue, Mat, Split>(queue, first);
            Acc acc = product(first, w);
            TFREE<Queue, Split>(queue);
            TPUSH<Queue, Acc, Split>(queue, acc);
        } else {
            Sent sent = at<Sent>(2 * FAR);
            Vec<float, R, C> back;
            TMOV(sent, fetched<Vec<float, R, C>>(x + trip * N * N + own)), THEN;
            TPUSH<Queue, Sent, Split>(queue, sent);
            TPOP<Queue, decltype(back), Split>(queue, back), THEN;
            if (own || !get_subblockid()) TSTORE(Matrix<float, R, C, N>(out + trip * N * N + own), back);
            THEN, TFREE<Queue, Split>(queue);
        }
    }
}

// The cube has nothing to wait for but free slots.
void one_way(int which, float* x, float* w, float* out, float* ring) {
    using Queue = TPipe<4, THROUGH_GM, BYTES, 2>;
    using Whole = Matrix<float, N, N>;
    using Half = Matrix<float, N / 2, N>;
    Queue queue(ring, 0, 0);
    for (int trip = 0; trip < TRIPS; ++trip) {
        float* to = out + trip * N * N;
        if ASCEND_IS_AIC {
            Acc acc = product(fetched<Mat>(x + trip * N * N), w);
            Whole slot;
            if (which == ODD) TPUSH<Queue, Acc, TILE_UP_DOWN_ODD>(queue, acc);
            else TALLOC<Queue, Whole, TILE_UP_DOWN>(queue, slot), TSTORE(slot, acc);
            if (which == SLOTS) TPUSH<Queue, Whole, TILE_UP_DOWN>(queue, slot);
        } else if (which == ODD) {
            Tile<TileType::Vec, float, 16, N, BLayout::RowMajor, DYNAMIC, N> part(16 - get_subblockid());
            TPOP<Queue, decltype(part), TILE_UP_DOWN_ODD>(queue, part), THEN;
            if (get_subblockid()) TSTORE(Matrix<float, 15, N>(to + 16 * N), part);
            else TSTORE(Half(to), part);
            THEN;
        } else {
            Half slot;
            TPOP<Queue, Half, TILE_UP_DOWN>(queue, slot);
            TSTORE(Half(to + get_subblockid() * N * N / 2), fetched<Vec<float, N / 2, N>>(slot.data()));
            TFREE<Queue, Half, TILE_UP_DOWN>(queue, slot);
        }
    }
}

void scaled(float* x, float* w, float* out, float* ring) {
    using Queue = TPipe<0, DIR_C2V, BYTES, 1, 1, true>;
    using Scaling = FixpipeParams<LayoutMode_t::NZ2ND, QF322B8_PRE, ReluPreMode::NormalRelu>;
    Queue queue(ring, 0, 0);
    if ASCEND_IS_AIC {
        Acc acc = product(fetched<Mat>(x), w);
        SET_QUANT_SCALAR<int8_t>(2);
        TPUSH<Queue, Acc, Scaling>(queue, acc);
    } else if (!A5 || !get_subblockid()) {
        Vec<int8_t, N, N> bytes;
        TPOP<Queue, decltype(bytes), TILE_NO_SPLIT>(queue, bytes), THEN;
        if (!get_subblockid()) TSTORE(Matrix<int8_t, N, N>((int8_t*)out), bytes);
        THEN, TFREE<Queue, TILE_NO_SPLIT>(queue);
    }
}

void typed(float* x, float* w, float* out, float* ring) {
    using Half = Vec<float, N / 2, N>;
    TMPipe<2, FIFOType::GM_FIFO, 1, 1, Acc, Half> queue(ring, 0);
    const int own = get_subblockid() * N * N / 2;
    queue.cons.setEntryOffset(4 * own);
    for (int trip = 0; trip < TRIPS; ++trip) {
        if ASCEND_IS_AIC {
            Acc acc = product(fetched<Mat>(x + trip * N * N), w);
            TPUSH(acc, queue);
        } else {
            Half part;
            TPOP(part, queue), THEN;
            TSTORE(Matrix<float, N / 2, N>(out + trip * N * N + own), part), THEN;
        }
    }
}

void event(float* x, float* w, float* out, float* ring) {
    Event<Op::TMOV_A2V, Op::TADD, false> stored;
    if ASCEND_IS_AIC {
        TSTORE(Matrix<float, N, N>(ring), product(fetched<Mat>(x), w));
        stored.Record<3>();
    } else {
        stored.Wait<3>();
        TSTORE(Matrix<float, N, N>(out + get_subblockid() * N * N), fetched<Vec<float, N, N>>(ring));
    }
}

// Each core reads what the next one has written.
void meeting(int which, float* out, float* ring) {
    const int cores = 3 * get_block_num();
    int own = 3 * get_block_idx();
    if ASCEND_IS_AIV own += 1 + get_subblockid();
    volatile float* next = ring + (own + 1) % cores * 16;
    if (own % 2) st_dev(own + 1, ring, own * 64);
    else ring[own * 16] = own + 1, dcci(ring + own * 16, SINGLE_CACHE_LINE, CACHELINE_OUT);
    Matrix<int32_t, 1, 16> counter((int32_t*)ring + 512);
    if (which == HARD) SYNCALL<SyncCoreType::Mix>();
    if (which == SOFT) SYNCALL<SyncAllMode::Soft, SyncCoreType::Mix>(counter);
    while (which == POLL && !*next) dcci(next, SINGLE_CACHE_LINE);
    out[own * 16] = *next;
}

void shared(float* x, float* out) {
    auto tile = at<Vec<float, N, N>>(0);
    TLOAD(tile, Matrix<float, N, N>(x + block_idx * N * N));
    set_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
    if ASCEND_IS_AIV wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
    TADDS(tile, tile, 1);
    THEN, ffts_cross_core_sync(PIPE_MTE3, getFFTSMsg(0, 5)), wait_flag_dev(5);
    tile.SetValue(0, tile.GetValue(1)), THEN;
    TSTORE(Matrix<float, N, N>(out + block_idx * N * N), tile);
}

__global__ AICORE void kernel(int which, float* x, float* w, float* out, float* ring) {
    __ubuf__ float* near = (__ubuf__ float*)0x100;
    switch (which) {
        case WHOLE: return there_and_back<TILE_NO_SPLIT>(x, w, out, ring);
        case ROWS: return there_and_back<TILE_UP_DOWN>(x, w, out, ring);
        case COLUMNS: return there_and_back<TILE_LEFT_RIGHT>(x, w, out, ring);
        case ODD: case SLOTS: return one_way(which, x, w, out, ring);
        case SCALED: return scaled(x, w, out, ring);
        case TYPED: return typed(x, w, out, ring);
        case EVENT: return event(x, w, out, ring);
        case HARD: case SOFT: case POLL: return meeting(which, out, ring);
        case STRAY: if ASCEND_IS_AIC TEXPANDS(at<Vec<float, N, N>>(0), 0);
        case SHARED: return shared(x, out);
        case CUBE_WRITES: if ASCEND_IS_AIC out[0] = 5; return;
        case COPIES:
            copy_gm_to_ubuf(near, x, 0, 3, 1, 3, 0), THEN;
            copy_ubuf_to_ubuf(near + 64, near, 0, 3, 1, 0, 1), THEN;
            return copy_ubuf_to_gm_align_v2(out, near + 64, 0, 3, 20, 0, 4 * N, 64);
        case PADS:
            set_mov_pad_val(0x41100000);
            copy_gm_to_ubuf_align_b32(near, x, 0, 2, 12, 2, 1, 4 * N - 12, 0), THEN;
            return __builtin_cce_copy_ubuf_to_gm(out, near, 0, 2, 1, 0, 3);
        case LOST: if ASCEND_IS_AIV wait_flag_dev(7); return;
        case WRAPS:
            if ASCEND_IS_AIC ffts_cross_core_sync(PIPE_FIX, 1 | 2 << 4 | 3 << 8);
            if ASCEND_IS_AIV wait_flag_dev(19), out[16 * get_subblockid()] = 1;
            return;
        case WRONG_MEMORY: return copy_gm_to_ubuf(out, x, 0, 1, 1, 0, 0);
    }
}
"""
X, W = (
    np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)
    for seed, shape in enumerate([(TRIPS, SIZE, SIZE), (SIZE, SIZE)])
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("cores"), SOURCE)


@pytest.fixture(params=["a2a3", "a5"])
def kernel(built, request):
    return built.on(request.param)


def arguments(case):
    return int(case), X, W, np.zeros_like(X), np.zeros((4, SIZE, SIZE), np.float32)


def result(kernel, case):
    assert kernel.check(*arguments(case)) == []
    return np.asarray(kernel(*arguments(case))["out"])


@pytest.mark.parametrize("case", [Case.ROWS, Case.COLUMNS, Case.SLOTS, Case.TYPED], ids=lambda case: case.name)
def test_a_queue_carries_more_tiles_than_it_has_slots(kernel, case):
    np.testing.assert_array_equal(result(kernel, case), X @ W)


def test_a_queue_need_not_be_split(kernel):
    np.testing.assert_array_equal(kernel(*arguments(Case.WHOLE))["out"], X @ W)


def test_the_first_vector_core_has_the_odd_row(kernel):
    np.testing.assert_array_equal(result(kernel, Case.ODD)[:, :31], (X @ W)[:, :31])


def test_a_queue_scales_and_rectifies(kernel):
    stored = result(kernel, Case.SCALED).view(np.int8).ravel()[: SIZE * SIZE]
    np.testing.assert_array_equal(stored, np.clip(2 * X[0] @ W, 0, 127).ravel())


def test_an_event_leads_from_the_cube_to_both_vector_cores(kernel):
    np.testing.assert_array_equal(result(kernel, Case.EVENT)[:2], [X[0] @ W] * 2)


@pytest.mark.parametrize("case", [Case.HARD, Case.SOFT, Case.POLL], ids=lambda case: case.name)
def test_cores_meet(built, case):
    both = built.on(cores=2)
    out = both(*arguments(case))["out"] if case is Case.POLL else result(both, case)
    assert out.ravel()[:96:16].tolist() == [2, 3, 4, 5, 6, 1]


def test_code_for_both_kinds_runs_on_vector_cores_alone(built):
    expected = X[:2] + 1
    expected[:, 0, 0] = expected[:, 0, 1]
    np.testing.assert_array_equal(result(built.on(cores=2), Case.SHARED)[:2], expected)


def test_what_only_the_wrong_kind_of_core_meets_is_an_error(built):
    (finding,) = built.check(*arguments(Case.STRAY))
    assert (finding.severity, finding.lines) == ("error", (line_of(SOURCE, "TEXPANDS"),))
    assert "needs PIPE_V, which a cube core lacks" in str(finding)


def test_a_cube_that_only_writes_an_element_runs(built):
    assert result(built, Case.CUBE_WRITES)[0, 0, 0] == 5


def test_raw_copies_leave_gaps_and_pad(built):
    expected = np.zeros((SIZE, SIZE))
    expected[:3, :5] = X[0, :3, :5]
    np.testing.assert_array_equal(result(built, Case.COPIES)[0], expected)
    padded = np.pad(X[0, :2, :3], ((0, 0), (2, 3)), constant_values=9)
    np.testing.assert_array_equal(result(built, Case.PADS)[0, :2, :8], padded)


@pytest.mark.parametrize(
    ("case", "words"),
    [(Case.LOST, "event 7 from the cube .* never comes"), (Case.WRONG_MEMORY, "takes a pointer into vec memory")],
)
def test_misuse_names_its_line(built, case, words):
    with pytest.raises(ptojax.PtoError, match=f"k.cpp:{line_of(SOURCE, f'case {case.name}')}: .*{words}"):
        built(*arguments(case))


def test_a_wait_keeps_four_bits_of_its_event_unless_strict(built):
    assert built(*arguments(Case.WRAPS))["out"].sum() == 2
    (finding,) = built.check(*arguments(Case.WRAPS))
    assert finding.severity == "warning" and "takes 19 for 3" in str(finding)
    with pytest.raises(ptojax.PtoError, match="must be 0 to 15, not 19"):
        built.on(strict=True)(*arguments(Case.WRAPS))
