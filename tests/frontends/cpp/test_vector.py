"""How C++ spells the vector instructions, their scalars and their events."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from ptojax import PtoError
from support import assert_same_bits
from support.cpp import line_of, loaded

X, Y = np.random.default_rng(0).integers(1, 12, (2, 8, 64)).astype(np.float16)
CALLS = {
    "TADDS(d, a, y[3])": X + Y[0, 3],
    "TADDS_IMPL(d, a, block_num)": X + 1,
    "TEXPANDS(d, 1 + 0x1p-11 + 0x1p-40)": np.full_like(X, 1 + 2**-10),
    "TEXPANDS(d, ~0ull)": np.full_like(X, np.inf),
    "TDIVS<DivAlgorithm::HIGH_PRECISION, V, V>(d, 2, a)": 2 / X,
    "TCOLSUM<V, V, V>(d, a, tmp, true)": np.vstack([X.sum(0), X[1:]]),
    "TCMPS(mask, a, b, CmpMode::LE); TSELS(d, mask, a, tmp, -1.5f)": np.where(Y[0, 0] >= X, X, np.float16(-1.5)),
    "Vec<int16_t, 8, 64> i; TASSIGN(i, 0x800); TORS(i, i, 0x18000)": -X,
    "Event<Op::TCI, Op::TSQRT> e; e.Record(); TRSQRT(d, a, tmp, e)": 1 / np.sqrt(X),
}
MISUSES = {
    "TADD(d, a, 2)": "TADD: src1 must be a Tile",
    "TEXP<1>(d, a)": "TEXP takes no number as a template argument",
    "TSYNC<Op::TADD>()": "TSYNC on a5: pipe must be",
    "Vec<int, 8, 8> i; TEXPANDS(i, 1e30f)": "TEXPANDS: scalar cannot be 1",
    "Event<Op::TLOAD, Op::TMUL> never; TSYNC(never)": "deadlock",
}
CASES = "".join(f"case {number}: {{ {call}; }} break;\n" for number, call in enumerate([*CALLS, *MISUSES]))
VECTOR = f"""
enum Precision {{ LOW }};
constexpr Precision OWN = LOW;
static_assert(all_events_v<Event<Op::MGATHER_VEC, Op::TSTORE_VEC>> && !is_event<RecordEvent>::value);
static_assert(Event<Op::TCI, Op::TEXPANDS>::srcPipe == PIPE_S && Event<Op::TCI, Op::TEXPANDS>::dstPipe == PIPE_V);
static_assert(caps::IsFP16<const half>() && caps::IsInt8<uint8_t>() && !caps::IsInteger<bfloat16_t>());
using V = Vec<half, 8, 64>;
__global__ AICORE void chosen(__gm__ half* x, __gm__ half* y, __gm__ half* out, int which) {{
    V a, b, d, tmp;
    Vec<uint8_t, 8, 32> mask;
    TASSIGN(a, 0), TASSIGN(b, 0x400), TASSIGN(d, 0x800), TASSIGN(tmp, 0xc00), TASSIGN(mask, 0x1000);
    Event<Op::TLOAD, Op::VECTOR> first = TLOAD(a, Matrix<half, 8, 64>(x)), second = TLOAD(b, Matrix<half, 8, 64>(y));
    TMOV(d, a, first, second);
    switch (which) {{
        {CASES}
    }}
    Event<Op::VECTOR, Op::TSTORE_VEC> done;
    TSTORE(Matrix<half, 8, 64>(out), d, done.Record());
}}
"""
SCALAR = """
static_assert(std::is_trivial_v<half> && std::is_trivial_v<float8_e4m3_t>);
template <class T>
void compute(__gm__ double* x, __gm__ T* out, int count) {
    for (int i = 0; i < count; ++i) out[i] = x[i];
    volatile __gm__ T* end = out + count;
    T a = end[-1], b = 3;
    a *= b;
    end[0] = a;
    end[1] = end[0] > b ? -a / b : 0.0f;
    end[2] = max(a, b);
    end[3] = int(a);
}
__global__ AICORE void scalars(__gm__ double* x, __gm__ half* halves, __gm__ bfloat16_t* brains, int count,
                               __gm__ float8_e4m3_t* codes) {
    compute(x, halves, count), compute(x, brains, count);
    Vec<float8_e4m3_t, 1, 32> tile;
    tile.SetValue(3, codes[0]);
    codes[1] = tile.GetValue(3);
    HalfUnion largest(0x7bff);
    halves[count + 4] = largest.f;
}
"""


@pytest.fixture(scope="module")
def chosen(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("vector"), VECTOR)


@pytest.mark.parametrize(("number", "call"), list(enumerate(CALLS)))
def test_a_call_means_what_it_does_for_the_vendor(chosen, number, call):
    assert_same_bits(chosen(X, Y, 0 * X, number)["out"], CALLS[call])
    assert [found for found in chosen.check(X, Y, 0 * X, number) if found.severity == "error"] == []


@pytest.mark.parametrize(("number", "call"), list(enumerate(MISUSES, len(CALLS))))
def test_a_misuse_is_named_with_its_line(chosen, number, call):
    with pytest.raises(PtoError, match=f"k.cpp:{line_of(VECTOR, call)}: .*{MISUSES[call]}"):
        chosen(X, Y, 0 * X, number)


def test_a_build_that_orders_the_pipes_itself_ignores_events(tmp_path):
    kernel = loaded(tmp_path, VECTOR, flags=["--cce-pto-auto-enable"])
    assert_same_bits(kernel(X, Y, 0 * X, len(CALLS) + len(MISUSES) - 1)["out"], X)


def test_a_kernels_own_code_computes_with_short_floats(tmp_path):
    x = np.array([0.1, -0.0, 2**-25, 1.5 * 2**-24, 1 + 2**-11, 1 + 3 * 2**-8, 65519, 65520, -np.inf, 2.5])
    outputs = np.zeros(15, np.float16), np.zeros(14, bfloat16)
    results = loaded(tmp_path, SCALAR)(x.view(np.uint64), *outputs, len(x), np.array([-11, 0], float8_e4m3fn))
    wanted = np.append(x, [7.5, -2.5, 7.5, 7])
    with np.errstate(over="ignore"):
        assert_same_bits(results["halves"], np.append(wanted, 65504).astype(np.float16))
    assert_same_bits(results["brains"], wanted.astype(bfloat16))
    assert results["codes"].tolist() == [-11, -11]
