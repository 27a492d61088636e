"""Register code in C++: values, the loops that are found again, and what is refused."""

import random
from enum import IntEnum

import jax
import numpy as np
import pytest

from ptojax import PtoError
from ptojax.frontends.cpp.register_calls import MEANINGS
from ptojax.frontends.cpp.rolling import Piece, Repeat, rolled
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.program import Loop, walk
from support.cpp import line_of, loaded

Case = IntEnum(
    "Case",
    """SCALE ROWS BITS PAIRS HALVES MERGE EVERY UNFENCED OUTSIDE NESTED SCALAR UNSET WRONG_TYPE GLOBAL BEYOND
    UNALIGNED""",
)
SOURCE = f"enum {{ NONE, {', '.join(case.name for case in Case)} }};\n"
SOURCE += """\
using Floats = __ubuf__ float*;
vector_f32 doubled(vector_f32 a, MaskReg mask) { vadd(a, a, a, mask); return a; }

void every(Floats from, Floats to, MaskReg& all) {
    vector_f32 a, b, r, other;
    vector_s32 i, one;
    MaskReg p, q;
    vlds(a, from, 320, NORM), vlds(b, from, 64, NORM), vci(i, 0), vbr(one, 1);
#define KEEP(...) __VA_ARGS__, vsts(r, to, 64, NORM_B32, all, POST_UPDATE);
#define INTEGER(...) KEEP(__VA_ARGS__, vcvt(r, (vector_s32&)other, all, ROUND_R))
#define MASK(...) KEEP(__VA_ARGS__, vsel(r, a, b, p))
    EVERY_CALL
}

void body(int which, Floats from, Floats to, uint32_t count, float scale, __gm__ float* far) {
    RegTensor<float> a, b;
    vector_f16 even, odd;
    if (which == OUTSIDE) vbr(a, 1);
    __VEC_SCOPE__ {
        MaskReg all = pset_b32(PAT_ALL), unset;
        switch (which) {
            case SCALE:
                for (uint16_t trip = 0; trip < 8; ++trip) {
                    MaskReg tail = CreatePredicate<float>(count);
                    vlds(a, from, 64, NORM, POST_UPDATE);
                    vmuls(a, a, scale, tail, MODE_ZEROING);
                    vsts(a, to, 64, NORM_B32, tail, POST_UPDATE);
                }
                break;
            case ROWS:
                for (uint16_t row = 0; row < 2; ++row) {
                    vdup(b, 10 * row, all, MODE_ZEROING);
                    for (uint16_t part = 0; part < 4; ++part) {
                        vlds(a, from + 256 * row, 64 * part, NORM);
                        vadd(b, b, doubled(a, all), all);
                    }
                    vsts(b, to, 64 * row, NORM_B32, all);
                }
                break;
            case BITS: {
                vector_u32 sign;
                vbr(sign, 0x80000000), vlds(a, from, 0, NORM);
                for (uint16_t trip = 0; trip < 3; ++trip) vxor((vector_u32&)a, (vector_u32&)a, sign, all);
                vsts(a, to, 0, NORM_B32, all);
                break;
            }
            case PAIRS: vlds(a, b, from, 0, DINTLV_B32), vsts(b, a, to, 64, INTLV_B32, all); break;
            case HALVES:
                vlds(a, from, 0, NORM), vcvt(even, a, all, ROUND_Z, RS_DISABLE, PART_ODD);
                vcvt(b, even, pset_b16(PAT_ALL), PART_ODD), vsts(b, to, 0, NORM_B32, all);
                break;
            case MERGE:
                vlds(a, from, 0, NORM), vbr(b, -0.0f), vadd(b, a, a, pset_b32(PAT_VL3), MODE_MERGING);
                vsts(b, to, 0, NORM_B32, all);
                break;
            case EVERY: every(from, to, all); break;
            case UNFENCED:
                vlds(a, from, 0, NORM), vsts(a, to, 0, NORM_B32, all);
                if (count) mem_bar(VST_VLD);
                vlds(b, to, 0, BRC_B32), vsts(b, to, 64, NORM_B32, all);
                break;
            case NESTED: __VEC_SCOPE__ {} break;
            case SCALAR: to[0] = 1; break;
            case UNSET: vdup(a, 0, unset, MODE_ZEROING); break;
            case WRONG_TYPE: vbr(a, 0), vabs(odd, a, all); break;
            case GLOBAL: vlds(a, far, 0, NORM); break;
            case BEYOND: vlds(a, from, 65536, NORM); break;
            case UNALIGNED: vlds(a, from, 1, NORM); break;
        }
    }
}

__global__ AICORE void kernel(int which, __gm__ float* x, __gm__ float* out, uint32_t count, float scale) {
    Vec<float, 8, 64> in;
    Vec<float, 64, 64> result;
    TASSIGN(in, 0), TASSIGN(result, 0x1000);
    TLOAD(in, Matrix<float, 8, 64>(x)), TLOAD(result, Matrix<float, 64, 64>(out)), pipe_barrier(PIPE_ALL);
    body(which, (Floats)(uintptr_t)0, result.data(), count, scale, x), pipe_barrier(PIPE_ALL);
    TSTORE(Matrix<float, 64, 64>(out), result);
}
"""
X = np.random.default_rng(0).permutation(np.arange(-256, 256, dtype=np.float32)).reshape(8, 64) / 4
X[5, ::5] = X[1, ::5]
OUT = np.full((64, 64), 7, np.float32)
A, B, LANE = X[5], X[1], np.arange(64)


def leading(*values):
    return np.pad(values, (0, 64 - len(values)))


COMPARISONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater}
COMPARISONS["ge"] = np.greater_equal
CALLS = {
    "KEEP(vabs(r, a, all))": abs(A),
    "KEEP(vneg(r, a, all))": -A,
    "KEEP(vrelu(r, a, all))": A.clip(0),
    "KEEP(vexp(r, a, all), vln(r, r, all))": A,
    "KEEP(vmul(r, a, a, all), vsqrt(r, r, all))": abs(A),
    "KEEP(vbr(r, 8), vdiv(r, a, r, all))": A / 8,
    "KEEP(vsub(r, a, b, all))": A - B,
    "KEEP(vabsdif(r, a, b, all))": abs(A - B),
    "KEEP(vmov(r, a), vmula(r, a, b, all))": A + A * B,
    "KEEP(r = a, vaxpy(r, b, 3, all))": A + 3 * B,
    "KEEP(vmax(r, a, b, all), vmins(r, r, 9.5, all))": np.maximum(A, B).clip(max=9.5),
    "KEEP(vmin(r, a, b, all), vmaxs(r, r, -9, all))": np.minimum(A, B).clip(-9),
    "KEEP(vlrelu(r, a, 0.5f, all), vadds(r, r, 1, all))": np.where(A > 0, A, A / 2) + 1,
    "KEEP(vprelu(r, a, b, all))": np.where(A > 0, A, A * B),
    "KEEP(vdup(r, a, all, POS_HIGHEST, MODE_ZEROING))": A[-1],
    "KEEP(vci((vector_s32&)other, 0, DEC_ORDER), vselr(r, a, (vector_u32&)other))": A[::-1],
    "KEEP(vintlv(r, other, a, b))": np.stack([A, B], 1).ravel()[:64],
    "KEEP(vdintlv(other, r, a, b))": np.hstack([A, B])[1::2],
    "KEEP(vcadd(r, a, all, MODE_ZEROING))": leading(A.sum()),
    "KEEP(vcmax(r, a, all), vdup(r, r, all, POS_LOWEST))": A.max(),
    "KEEP(vcmin(r, a, all), vdup(r, r, all, POS_LOWEST))": A.min(),
    "KEEP(vcgadd(r, a, all))": leading(*A.reshape(8, 8).sum(1)),
    "KEEP(vcgmax(r, a, all))": leading(*A.reshape(8, 8).max(1)),
    "KEEP(vcgmin(r, a, all))": leading(*A.reshape(8, 8).min(1)),
    "KEEP(vcpadd(r, a, all))": leading(*(A[::2] + A[1::2])),
    "INTEGER(vand((vector_s32&)other, i, one, all))": LANE & 1,
    "INTEGER(vor((vector_s32&)other, i, one, all))": LANE | 1,
    "INTEGER(vnot((vector_s32&)other, i, all))": ~LANE,
    "INTEGER(vshl((vector_s32&)other, i, one, all))": LANE << 1,
    "INTEGER(vshr((vector_s32&)other, i, one, all))": LANE >> 1,
    "INTEGER(vshls((vector_s32&)other, i, 3, all))": LANE << 3,
    "INTEGER(vshrs((vector_s32&)other, i, 3, all))": LANE >> 3,
    "MASK(q = pset_b8(PAT_VL16), pnot(p, q, all))": np.where(LANE >= 4, A, B),
    "MASK(pand(p, q, pset_b32(PAT_M3), all))": np.where((LANE < 4) & (LANE % 3 == 0), A, B),
    "MASK(por(p, q, pset_b32(PAT_M3), all))": np.where((LANE < 4) | (LANE % 3 == 0), A, B),
    "MASK(pxor(p, q, pset_b32(PAT_M3), all))": np.where((LANE < 4) ^ (LANE % 3 == 0), A, B),
    **{f"KEEP(vcmp_{k}(p, a, b, all), vabs(r, a, p))": abs(A) * f(A, B) for k, f in COMPARISONS.items()},
    **{f"MASK(vcmps_{k}(p, i, 9, all))": np.where(f(LANE, 9), A, B) for k, f in COMPARISONS.items()},
}
SOURCE = SOURCE.replace("EVERY_CALL", "\n    ".join(CALLS))


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("registers"), SOURCE, flags="--cce-aicore-arch=dav-c310-vec")


def run(kernel, case, count=0, scale=1.0):
    assert kernel.check(case, X, OUT, count, scale) == []
    return np.asarray(kernel(case, X, OUT, count, scale)["out"])


def loops(kernel, case, count=0):
    (call,) = (x for x in kernel.trace(case, X, OUT, count, 1.0).instrs if x.op is VF)
    return [x.bounds[1] for x in walk(call.operands.program.body) if isinstance(x, Loop)]


@pytest.mark.parametrize("count", [512, 300, 0])
def test_post_updates_and_a_masked_tail(kernel, count):
    want = np.where(np.arange(512) < count, X.ravel() * 3, 7)
    assert np.array_equal(run(kernel, Case.SCALE, count, 3.0)[:8].ravel(), want)


def test_gradients_reach_the_array_and_the_scalar(kernel):
    by_x, by_scale = jax.grad(lambda x, s: kernel(Case.SCALE, x, OUT, 64, s)["out"].sum(), (0, 1))(X, 3.0)
    assert by_scale == X[0].sum() and np.array_equal(by_x[:2], [[3] * 64, [0] * 64])


def test_nested_loops_stay_loops_and_copies_are_copies(kernel):
    assert np.array_equal(run(kernel, Case.ROWS)[:2], 2 * X.reshape(2, 4, 64).sum(1) + [[0], [10]])
    assert loops(kernel, Case.ROWS) == [2, 4] and loops(kernel, Case.SCALE, 512) == [8]
    assert kernel.cost(Case.ROWS, X, OUT, 0, 1.0).cycles > 0
    assert "vadd" in str(kernel.trace(Case.ROWS, X, OUT, 0, 1.0))


def test_casts_pairs_conversions_and_merging(kernel):
    assert np.array_equal(run(kernel, Case.BITS)[0], -X[0])
    assert np.array_equal(run(kernel, Case.PAIRS)[1:3].ravel(), X[:2].reshape(-1, 2)[:, ::-1].ravel())
    assert np.array_equal(run(kernel, Case.HALVES)[0], X[0])
    assert run(kernel, Case.MERGE)[0].tobytes() == np.where(LANE < 3, 2 * X[0], np.float32(-0.0)).tobytes()


def test_every_call(kernel):
    for got, (call, want) in zip(run(kernel, Case.EVERY), CALLS.items(), strict=False):
        assert np.allclose(got, want, atol=1e-5), call
    assert {name for name in MEANINGS if f"{name}(" not in SOURCE} == {"register_copy", "plt_b8", "plt_b16", "plt_b32"}


def test_check_finds_a_missing_fence(kernel):
    (finding,) = kernel.check(Case.UNFENCED, X, OUT, 0, 1.0)
    assert f"{line_of(SOURCE, 'BRC_B32')} | vlds" in str(finding) and "mem_bar" in str(finding)
    assert np.all(run(kernel, Case.UNFENCED, 1)[1] == X[0, 0])


@pytest.mark.parametrize(
    ("case", "words", "message"),
    [
        (Case.OUTSIDE, "== OUTSIDE", "vbr is supported only on registers, inside a __VEC_SCOPE__"),
        (Case.NESTED, "case NESTED", "cannot stand inside another"),
        (Case.SCALAR, "case SCALAR", "by the scalar unit is not supported inside a __VEC_SCOPE__"),
        (Case.UNSET, "case UNSET", "a mask is read before"),
        (Case.WRONG_TYPE, "case WRONG_TYPE", "vabs: it gives f32, but its destination holds f16"),
        (Case.GLOBAL, "case GLOBAL", "vlds reaches only vec memory"),
        (Case.BEYOND, "    __VEC_SCOPE__ {", "reaches byte 262144 of vec memory that has 262144"),
        (Case.UNALIGNED, "case UNALIGNED", "needs a multiple of 32"),
    ],
)
def test_errors_name_their_line(kernel, case, words, message):
    with pytest.raises(PtoError, match=rf"k\.cpp:{line_of(SOURCE, words)}\b.*{message}"):
        kernel(case, X, OUT, 0, 1.0)


def test_a2a3_has_no_registers(tmp_path):
    with pytest.raises(PtoError, match="is register code outside a build for a5"):
        loaded(tmp_path, "__global__ AICORE void k() { __VEC_SCOPE__ {} }", flags="--cce-aicore-arch=dav-c220-vec")


def unrolled(pieces):
    for form, integers in pieces:
        if not isinstance(form, Repeat):
            yield Piece(form, integers)
            continue
        for trip in range(form.trips):
            moved = (x + trip * step for x, step in zip(integers, form.steps, strict=True))
            yield from unrolled([Piece(inner, tuple(next(moved) for _ in own)) for inner, own in form.body])


def test_rolling_loses_nothing():
    draw = random.Random(0)
    for _ in range(500):
        calls = [Piece(draw.choice("aab"), (draw.choice([0, 0, 0, 1, i]),)) for i in range(draw.randrange(60))]
        assert list(unrolled(rolled(calls))) == calls


def test_three_loops_are_found_as_written():
    calls = []
    for i in range(5):
        for j in range(3):
            calls += [Piece(name, (100 * i + 10 * j + k,)) for k in range(7) for name in "ab"] + [Piece("c", (j,))]
        calls.append(Piece("d", ()))
    (outer,) = rolled(calls)
    middle = outer.form.body[0].form
    assert (outer.form.trips, middle.trips, middle.body[0].form.trips) == (5, 3, 7)


def test_scopes_that_recur_or_nearly_do_keep_their_own_meaning(tmp_path):
    """There are more distinct ones than a worker remembers, and the last is too long for it to hold back."""
    source = """__global__ AICORE void k(__gm__ int* out, int kinds, int length) {
        Vec<int, 1, 64> sums;
        TASSIGN(sums, 0), TEXPANDS(sums, 0);
        for (int trip = 0; trip < 2 * kinds; ++trip) __VEC_SCOPE__ {
            vector_s32 a;
            MaskReg all = pset_b32(PAT_ALL);
            vlds(a, sums.data(), 0, NORM);
            for (int i = 0; i < length; ++i) vadds(a, a, trip % kinds + 1, all);
            vsts(a, sums.data(), 0, NORM_B32, all);
        }
        TSTORE(Matrix<int, 1, 64>(out + 64 * block_idx), sums);
    }"""
    kernel = loaded(tmp_path, source, flags="--cce-aicore-arch=dav-c310-vec").on(cores=2)
    out = np.zeros((2, 64), np.int32)
    assert np.all(kernel(out, 3, 4)["out"] == 2 * 4 * (1 + 2 + 3))
    calls = [x.operands for x in kernel.trace(out, 300, 1).instrs if x.op is VF]
    assert len({repr((x.program, x.scalars)) for x in calls[:300]}) == 300
    assert [(x.program, repr(x.scalars)) for x in calls] == [(x.program, repr(x.scalars)) for x in calls[:300]] * 4
    with pytest.raises(PtoError, match="makes over 8000 calls"):
        kernel.on(max_instructions=1000).trace(out, 1, 2**31 - 1)
