"""Every instruction's derivative, against one that is written out or against differences of a NumPy formula."""

import jax
import numpy as np
import pytest

from ptojax import PtoError, isa
from ptojax.isa import vf
from ptojax.isa.tile import FORMS
from ptojax.numerics.dtypes import FLOATS
from support import BF16, pack
from support.gradients import (
    AWKWARD,
    assert_gradients,
    compiled,
    gradient_case,
    ordinary,
    pulled_back,
    with_discarded_lanes,
)
from support.lanes import SHAPE, Held, Scratch, launch, operands_for, pure, record_of

EXPANDING = [name for name in FORMS if name[4:10] == "EXPAND" and name[10:]]
PARTIAL = [name for name in FORMS if name.startswith("TPART")]


def gated(passes, *slopes):
    return tuple(passes * slope for slope in slopes)


OF_TWO = {
    "ADD": lambda a, b: (1, 1),
    "SUB": lambda a, b: (1, -1),
    "MUL": lambda a, b: (b, a),
    "DIV": lambda a, b: (1 / b, -a / b**2),
    "MAX": lambda a, b: (a >= b, a < b),
    "MIN": lambda a, b: (a <= b, a > b),
    "REM": lambda a, b: (1, -(a // b)),
    "FMOD": lambda a, b: (1, -np.trunc(a / b)),
    "POW": lambda a, b: (b * a ** (b - 1), a**b * np.log(a)),
}
SLOPES = {f"T{stem}{suffix}": slopes for stem, slopes in OF_TWO.items() for suffix in ("", "S")} | {
    "TDIVS reversed": OF_TWO["DIV"],
    **dict.fromkeys(("TPRELU", "TLRELU"), lambda x, s: (np.where(x > 0, 1, s), np.minimum(x, 0))),
    "TABS": lambda x: (np.sign(x),),
    "TNEG": lambda x: (-1,),
    "TRELU": lambda x: (x > 0,),
    "TEXP": lambda x: (np.exp(x),),
    "TLOG": lambda x: (1 / x,),
    "TSQRT": lambda x: (0.5 * x**-0.5,),
    "TRSQRT": lambda x: (-0.5 * x**-1.5,),
    "TRECIP": lambda x: (-(x**-2),),
    **dict.fromkeys(("TADDC", "TADDSC"), lambda a, b, c: (1, 1, 1)),
    **dict.fromkeys(("TSUBC", "TSUBSC"), lambda a, b, c: (1, -1, 1)),
    **dict.fromkeys(("TMULADDDST", "TAXPY"), lambda dst, a, b: (1, b, a)),
    "TFUSEDMULADD": lambda dst, a, b: (a, dst, 1),
    "TFUSEDMULADDRELU": lambda dst, a, b: gated(dst * a + b > 0, a, dst, 1),
    **dict.fromkeys(("TSUBRELU", "TSUBRELUCONV"), lambda a, b: gated(a > b, 1, -1)),
    "TADDRELUCONV": lambda a, b: gated(a + b > 0, 1, 1),
}
OF_TWO["EXPDIF"] = lambda a, b: (np.exp(a - b), -np.exp(a - b))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_at_zero_the_slope_counts_and_at_the_least_subnormal_it_does_not(dtype):
    x = np.array([0, -0.0, np.finfo(dtype).smallest_subnormal], dtype)
    assert pulled_back(isa.tprelu, [x, np.array([4, 5, 6], dtype)], np.ones(3))[0].tolist() == [4, 5, 1]
    assert pulled_back(isa.trelu, [x], np.ones(3))[0].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("form", "dtype"),
    [*((form, np.float32) for form in SLOPES), ("TDIVS", np.float16), ("TEXP", BF16), ("TAXPY", np.float16)],
)
def test_derivative(rng, form, dtype):
    sources, weights = gradient_case(rng, form, dtype)
    got = pulled_back(lambda *xs: pure(form)(*xs, target="cpu_sim"), sources, weights)
    assert_gradients(got, SLOPES[form], sources, weights)


@pytest.mark.parametrize(
    ("form", "target", "lowered"),
    [
        ("TDIVS reversed", "a2a3", False),
        ("TDIVS", "a2a3", True),
        ("TRSQRT", "a5", True),
    ],
)
def test_derivative_in_a_kernel_with_a_tail(rng, form, target, lowered):
    def through_kernel(*xs):
        before = xs[0] if record_of(form).results[0].is_read else np.zeros(SHAPE, np.float32)
        return launch(form.split()[0], operands_for(form, xs, before), {"target": target, "lowered": lowered})

    sources, weights = gradient_case(rng, form, np.float32)
    assert_gradients(pulled_back(through_kernel, sources, weights), SLOPES[form], sources, weights)


@pytest.mark.parametrize("name", EXPANDING)
def test_derivative_by_a_row_or_a_column(rng, name):
    sources = [ordinary(rng, SHAPE), ordinary(rng, (SHAPE[0], 1) if "ROW" in name else (1, SHAPE[1]))]
    weights = with_discarded_lanes(rng, sources, np.float32)
    assert_gradients(pulled_back(pure(name), sources, weights), OF_TWO[name[10:]], sources, weights)


@pytest.mark.parametrize("name", PARTIAL)
def test_derivative_where_only_one_source_is_valid(rng, name):
    def combined(a, b):
        indices = [np.zeros(x.shape, np.uint32) for x in (a, b) if "ARG" in name]
        return jax.tree.leaves(pure(name)(a, b, *indices))[0]

    a, b, weights = (ordinary(rng, shape) for shape in ((2, 5), (4, 8), (4, 8)))
    b[3, :3] = np.inf, np.nan, 0
    da, db = pulled_back(combined, [a, b], weights)
    assert_gradients([da, db[:2, :5]], OF_TWO[name[-3:]], [a, b[:2, :5]], weights[:2, :5])
    assert (db[2:] == weights[2:]).all() and (db[:, 5:] == weights[:, 5:]).all()


def test_conversions_between_floats_pass_the_gradient_straight_through():
    def converted(x):
        whole = isa.tcvt(x, "f32", "CAST_FLOOR")
        return isa.tcvt(isa.tcvt(isa.tcvt(whole, "bf16", "CAST_CEIL"), "f16"), "f32")

    x, weights = np.float32([0.3, -7.5, 1e9]), np.float32([2, 3, -4])
    assert pulled_back(converted, [x], weights)[0].tolist() == [2, 3, -4]


def test_derivatives_by_the_scales_of_integers():
    whole, (scale, offset) = np.int8([[1, 5], [-3, 0]]), np.float32([[[2], [3]], [[1], [-1]]])
    dscale, doffset = pulled_back(lambda *xs: isa.tdequant(whole, *xs), [scale, offset], np.ones((2, 2)))
    assert (dscale.tolist(), doffset.tolist()) == ([[4], [-1]], [[-4], [-6]])
    a = whole.astype(np.int32)
    assert pulled_back(lambda s: isa.tadddeqrelu(a, a, s), [np.float32(0.5)], np.ones((2, 2))) == [12]


def scaled_product(function):
    def call(x):
        a, scales = x.astype(jax.numpy.float8_e4m3fn), np.ones((2, 2), jax.numpy.float8_e8m0fnu)
        return function(a, scales[:1], a.T, scales[:, :1])

    return call


REFUSED = {
    "TAND": lambda x: isa.tand(x, x),
    "TOR": lambda x: isa.tor(x, x),
    **{name: lambda x, name=name: getattr(isa, name.lower())(x, 1.5) for name in ("TANDS", "TORS", "TXORS")},
    "TXOR": lambda x: isa.txor(x, x, target="a2a3"),
    "TNOT": lambda x: isa.tnot(x, target="a2a3"),
    "TCVT to fp8": lambda x: isa.tcvt(x, "f8e4m3"),
    "TQUANT": lambda x: isa.tquant(x, x[:, :1], quant_type="INT8_SYM"),
    "TQUANT to fp8": lambda x: isa.tquant(x, quant_type="MXFP8")[2],
    "TMATMUL_MX": scaled_product(isa.tmatmul_mx),
    "TGEMV_MX": scaled_product(isa.tgemv_mx),
    "TRESHAPE to f16": lambda x: isa.treshape(x, (1, 128), "f16"),
    "TGATHER as i32": lambda x: isa.tgather(x, "i32", mask_pattern="P1111"),
    **{name: lambda x, name=name: getattr(vf, name)(x, x, x > 0) for name in ("and_", "or_", "xor")},
    "not_": lambda x: vf.not_(x, x > 0),
    "bit_cast": lambda x: vf.bit_cast(x, "f16"),
    "astype to fp8": lambda x: vf.astype(x, x > 0, "f8e5m2"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_has_no_derivative_raises(name):
    gradient = jax.grad(lambda x: REFUSED[name](x).astype(np.float32).sum())
    with pytest.raises(PtoError, match="no gradient can pass here"):
        jax.eval_shape(gradient, np.ones((1, 64), np.float32))


def test_a_lane_that_is_used_keeps_its_infinite_or_undefined_derivative():
    got = compiled(jax.grad(lambda x: isa.tlog(x).sum() + isa.tsqrt(x).sum()))(np.float32([0, -1, 4]))
    np.testing.assert_array_equal(got, [np.inf, np.nan, 0.5])


def test_a_row_of_a_matrix_product_that_is_discarded_adds_nothing():
    a, b = np.float32([[1, 2], [np.nan, np.inf]]), np.float32([[3], [4]])
    da, db = pulled_back(isa.tmatmul, [a, b], np.array([[2], [0]]))
    assert (da.tolist(), db.tolist()) == ([[6, 8], [0, 0]], [[2], [4]])
    assert np.isnan(pulled_back(isa.tmatmul, [a, b], np.ones((2, 1)))[1]).all()


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("name", [f"T{way}{kind}" for way in ("ROW", "COL") for kind in ("PROD", "SUM", "MAX")])
def test_a_line_whose_reduction_is_discarded_adds_nothing(name, dtype):
    lines = np.array([[2, 0, 3, 5, 1], [np.nan, 1, 2, 3, 4], [np.inf, 0, -np.inf, 1, 1], [6e4] * 5], dtype)
    turned = np.asarray if "ROW" in name else np.transpose
    (got,) = pulled_back(pure(name), [turned(lines)], turned(np.array([[1], [0], [0], [0]])))
    first = {"PROD": [0, 30, 0, 0, 0], "SUM": [1] * 5, "MAX": [0, 0, 0, 1, 0]}[name[4:]]
    assert turned(got).tolist() == [first, *[[0] * 5] * 3]


@pytest.mark.parametrize(
    ("function", "second"),
    [
        (isa.tlog, -0.25),
        (isa.tsqrt, -(2**-3.5)),
        (isa.trecip, 0.25),
        (lambda x: isa.tpow(x, x), 4 * (np.log(2) + 1) ** 2 + 2),
        (isa.trowprod, 48),
    ],
)
def test_discarded_lanes_add_nothing_to_a_second_derivative(function, second):
    x = np.float32([2, *AWKWARD])[:, None].repeat(4, axis=1)
    got = compiled(jax.grad(jax.grad(lambda shift: function(x + shift)[0, 0])))(0.0)
    np.testing.assert_allclose(got, second, rtol=1e-5)


def test_forward_mode_and_second_derivatives(rng):
    (a, b), (ta, tb) = ordinary(rng, (2, 2, 9), form="TPOW")
    _, tangent = compiled(lambda *xs: jax.jvp(isa.tdiv, xs[:2], xs[2:]))(a, b, ta, tb)
    np.testing.assert_allclose(tangent, ta / b - tb * a / b**2, rtol=1e-4)
    hessian = compiled(jax.hessian(lambda x: isa.tmul(x, isa.tlog(x)).sum()))(a)
    np.testing.assert_allclose(hessian, np.diag(1 / a), rtol=1e-5)


def test_the_quotient_in_a_remainder_is_exact():
    """In f32, 1 / 0.1 rounds up to 10."""
    assert pulled_back(isa.trem, [np.float32([1]), np.float32([0.1])], np.ones(1))[1] == -9


X, ROW, LANES = (3, 64), (1, 64), (64,)
MASK = np.arange(64) % 3 != 1
PICKS, PLACES = np.array([[5, 70, 5, 191]], np.int32), np.array([[7, 0, 100, 9]], np.int32)
ORDER, BACKWARDS = np.arange(64, dtype=np.uint32)[None], np.arange(64, dtype=np.uint32)[::-1]
WORDS = np.full((1, 64), np.float32(0.25).view(np.uint32), np.uint64)
"""Quantisation words that scale by a quarter."""


def placed(whole, where, part, add=False):
    whole = whole.copy()
    np.add.at(whole, where, part) if add else whole.__setitem__(where, part)
    return whole


def front(values):
    return np.pad(np.atleast_1d(values), (0, 64 - np.size(values)))


def woven(a, b):
    return np.stack([a, b], -1).reshape(*a.shape[:-1], -1)


def joined(function, axis=-1):
    return lambda *xs: jax.numpy.concatenate(function(*xs), axis)


def as_records(x):
    return jax.numpy.stack([jax.numpy.sort(x.reshape(4, 32), descending=True), 0 * x.reshape(4, 32)], -1).reshape(1, -1)


def taps(image):
    return np.array([image[0, 0, i : i + 2, j : j + 2].ravel() for i in range(2) for j in range(2)])


def reducing(axis):
    formulas = {"SUM": np.sum, "PROD": np.prod, "MAX": np.max, "MIN": np.min}
    stem, shape = ("TCOL", "TROW")[axis], (5, 7)
    return {stem + name: (pure(stem + name), lambda x, f=f: f(x, axis), shape) for name, f in formulas.items()}


def multiplying(stem, rows):
    a, b = (rows, 5), (5, 7)
    return {
        stem: (pure(stem), np.matmul, a, b),
        f"{stem}_ACC": (pure(f"{stem}_ACC"), lambda c, a, b: c + a @ b, (rows, 7), a, b),
        f"{stem}_BIAS": (pure(f"{stem}_BIAS"), lambda a, b, c: a @ b + c, a, b, (1, 7)),
    }


def with_value(name, axis):
    """The pure function gives only the index."""

    def through_kernel(x):
        shape, valid = (((1, 64), (1, 64)), ((3, 8), (3, 1)))[axis]
        value, index = (Held(np.zeros(shape, dtype), valid) for dtype in (np.float32, np.uint32))
        stored = launch(name, [value, index, Held(x, x.shape), Scratch((32, 256), "f32")], {"target": "a5"})
        return stored[:, : valid[1]]

    return through_kernel, lambda x: (np.max if "MAX" in name else np.min)(x, axis), X


FORMULAS = {
    **reducing(0),
    **reducing(1),
    **multiplying("TMATMUL", 3),
    **multiplying("TGEMV", 1),
    **{
        f"T{way}ARG{end}": with_value(f"T{way}ARG{end}", int(way == "ROW"))
        for way in ("ROW", "COL")
        for end in ("MAX", "MIN")
    },
    **{name: (pure(name), lambda x: x, X) for name in ("TLOAD", "TSTORE", "TMOV")},
    "TSTORE relu": (lambda x: isa.tstore(x, dtype="f32", relu=True), lambda x: np.maximum(x, 0), X),
    "TSTORE_FP": (lambda x: isa.tstore_fp(x, WORDS, "f32"), lambda x: x / 4, X),
    "TMOV_FP": (lambda x: isa.tmov_fp(x, WORDS, "f32"), lambda x: x / 4, X),
    "TEXTRACT_FP": (lambda x: isa.textract_fp(x, WORDS, (2, 64), "f32", 1), lambda x: x[1:] / 4, X),
    "TINSERT_FP": (lambda d, x: isa.tinsert_fp(d, x, WORDS, 1), lambda d, x: placed(d, 1, x[0] / 4), X, ROW),
    "TEXTRACT": (lambda x: isa.textract(x, (2, 8), 1, 16), lambda x: x[1:, 16:24], X),
    "TINSERT": (lambda d, x: isa.tinsert(d, x, 2, 8), lambda d, x: placed(d, np.s_[2:, 8:16], x), X, (1, 8)),
    "TSUBVIEW": (lambda x: isa.tsubview(x, (2, 8), 1, 16), lambda x: x[1:, 16:24], X),
    "TRESHAPE": (lambda x: isa.treshape(x, (6, 32)), lambda x: x, X),
    "TTRANS": (isa.ttrans, np.transpose, X),
    "TCONCAT": (isa.tconcat, lambda a, b: np.hstack([a, b]), X, (3, 8)),
    "TINTERLEAVE": (lambda a, b: joined(lambda: isa.tinterleave(b, a)[::-1])(), woven, X, X),
    "TDEINTERLEAVE": (joined(lambda x: isa.tdeinterleave(x)[::-1]), lambda x: np.hstack([x[:, ::2], x[:, 1::2]]), X),
    "TFILLPAD": (lambda x: isa.tfillpad(x, (4, 64), "zero"), lambda x: np.pad(x, ((0, 1), (0, 0))), X),
    "TFILLPAD_INPLACE": (lambda x: isa.tfillpad_inplace(x, (4, 64), "zero"), lambda x: np.pad(x, ((0, 1), (0, 0))), X),
    "TFILLPAD_EXPAND": (lambda x: isa.tfillpad_expand(x, (4, 72), "zero"), lambda x: np.pad(x, ((0, 1), (0, 8))), X),
    "TEXPANDS": (lambda s: isa.texpands(s, X, "f32"), lambda s: np.full(X, s), ()),
    "TROWEXPAND": (lambda x: isa.trowexpand(x, X), lambda x: np.tile(x, 64), (3, 1)),
    "TCOLEXPAND": (lambda x: isa.tcolexpand(x, X), lambda x: np.tile(x, (3, 1)), ROW),
    "TSEL": (lambda a, b: isa.tsel(pack(MASK), a, b), lambda a, b: np.where(MASK, a, b), LANES, LANES),
    "TSELS": (lambda a, s: isa.tsels(pack(MASK), a, s), lambda a, s: np.where(MASK, a, s), LANES, ()),
    "TPAIRREDUCESUM": (lambda x: isa.tpairreducesum(x)[:, :32], lambda x: x[:, ::2] + x[:, 1::2], X),
    "TGATHER": (lambda x: isa.tgather(x, PICKS), lambda x: x.ravel()[PICKS], X),
    "TGATHER pattern": (lambda x: isa.tgather(x, mask_pattern="P1010"), lambda x: x[:, 1::2], X),
    "TGATHERB": (lambda x: isa.tgatherb(x, np.uint32([[64, 0, 64]])), lambda x: x.reshape(-1, 8)[[2, 0, 2]], X),
    "TSCATTER": (lambda x: isa.tscatter(x, PLACES, X), lambda x: placed(np.zeros(192), PLACES, x), (1, 4)),
    "MGATHER": (lambda x: isa.mgather(x, PICKS % 3), lambda x: x[PICKS % 3], X),
    "MSCATTER": (lambda d, x: isa.mscatter(d, x, PLACES, "elem"), lambda d, x: placed(d.ravel(), PLACES, x), X, (1, 4)),
    "MSCATTER add": (
        lambda d, x: isa.mscatter(d, x, PICKS, "elem", "add"),
        lambda d, x: placed(d.ravel(), PICKS, x, add=True),
        *(X, (1, 4)),
    ),
    "TSORT32": (lambda x: isa.tsort32(x, ORDER)[:, ::2], lambda x: -np.sort(-x.reshape(6, 32)), X),
    "TMRGSORT": (lambda x: isa.tmrgsort(as_records(x), 64)[:, ::2], lambda x: -np.sort(-x), (128,)),
    "TIMG2COL": (lambda x: isa.timg2col(x, shape=(4, 32), filter=(2, 2)), taps, (1, 1, 3, 3, 8)),
}


def masked(name, formula, *shapes, dst=False):
    """A register operation under MASK. With `dst`, the last operand is what the target held."""

    def call(*xs):
        return getattr(vf, name)(*xs[: len(xs) - dst], MASK, **({"dst": xs[-1]} if dst else {}))

    return call, lambda *xs: np.where(MASK, formula(*xs), 0), *shapes


def load_unaligned(x):
    register = vf.load_unalign_init()
    vf.load_unalign_pre(register, x, at=3)
    return vf.load_unalign(register, x, at=3)


def leaky(x, slope):
    return np.where(x > 0, x, x * slope)


ON_TWO = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
ON_ONE = {"abs": abs, "neg": np.negative, "relu": lambda x: np.maximum(x, 0), "exp": np.exp, "sqrt": np.sqrt}
ON_ONE |= {"ln": np.log, "log": np.log, "log2": np.log2, "log10": np.log10}
LANEWISE = {
    **{name: masked(name, formula, LANES) for name, formula in ON_ONE.items()},
    **{name: masked(name, formula, LANES, LANES) for name, formula in ON_TWO.items()},
    **{f"{name}s": masked(f"{name}s", formula, LANES, ()) for name, formula in ON_TWO.items()},
    "div": masked("div", np.divide, LANES, LANES),
    "abs_sub": masked("abs_sub", lambda a, b: abs(a - b), LANES, LANES),
    "exp_sub": masked("exp_sub", lambda a, b: np.exp(a - b), LANES, LANES),
    "prelu": masked("prelu", leaky, LANES, LANES),
    "leaky_relu": masked("leaky_relu", leaky, LANES, ()),
    "axpy": masked("axpy", lambda x, s, dst: x * s + dst, LANES, (), LANES, dst=True),
    "mul_add_dst": masked("mul_add_dst", lambda a, b, dst: a * b + dst, LANES, LANES, LANES, dst=True),
    "mul_dst_add": masked("mul_dst_add", lambda a, b, dst: dst * a + b, LANES, LANES, LANES, dst=True),
    "astype": (lambda x: vf.astype(x, MASK, "f16")[::2], lambda x: np.where(MASK, x, 0), LANES),
    "truncate": masked("truncate", lambda x: x, LANES),  # straight through
    "muls_cast": (lambda x, s: vf.muls_cast(x, s, MASK, "f16")[::2], lambda x, s: np.where(MASK, x * s, 0), LANES, ()),
    "reduce_sum": (lambda x: vf.reduce_sum(x, MASK), lambda x: front(x[MASK].sum()), LANES),
    "reduce_max": (lambda x: vf.reduce_max(x, MASK), lambda x: front(x[MASK].max()), LANES),
    "reduce_min": (lambda x: vf.reduce_min(x, MASK), lambda x: front(x[MASK].min()), LANES),
    "squeeze": (lambda x: vf.squeeze(x, MASK), lambda x: front(x[MASK]), LANES),
    "pair_reduce_sum": (
        lambda x: vf.pair_reduce_sum(x, MASK),
        lambda x: front(np.where(MASK, x, 0).reshape(32, 2).sum(1)),
        LANES,
    ),
}
"""Their inactive lanes get awkward values."""
REGISTER_FORMULAS = LANEWISE | {
    "select": (lambda a, b: vf.select(a, b, MASK), lambda a, b: np.where(MASK, a, b), LANES, LANES),
    "move": (lambda a, b: vf.move(a, MASK, dst=b), lambda a, b: np.where(MASK, a, b), LANES, LANES),
    "full": (lambda x: vf.full(x, MASK), lambda x: MASK * x[0], LANES),
    "arange": (lambda s: vf.arange(s, "f32"), lambda s: s + np.arange(64), ()),
    "interleave": (joined(vf.interleave), woven, LANES, LANES),
    "de_interleave": (joined(vf.de_interleave), lambda a, b: np.r_[a[::2], b[::2], a[1::2], b[1::2]], LANES, LANES),
    "load_align": (lambda x: vf.load_align(x, 8), lambda x: x[8:72], (128,)),
    "load": (lambda x: vf.load(x, at=3), lambda x: x[3:67], (128,)),
    "load_unalign": (load_unaligned, lambda x: x[3:67], (128,)),
    "gather": (lambda x: vf.gather(x, BACKWARDS // 2, MASK), lambda x: MASK * x[BACKWARDS // 2], LANES),
    "store_align": (lambda d, x: vf.store_align(d, x, MASK), lambda d, x: np.where(MASK, x, d), LANES, LANES),
    "store": (lambda d, x: vf.store(d, x, 5, at=3), lambda d, x: placed(d, np.s_[3:8], x[:5]), (128,), LANES),
    "store_unalign": (
        lambda d, x: vf.store_unalign(d, x, vf.unalign_reg_for_store(), 5, at=3),
        lambda d, x: placed(d, np.s_[3:8], x[:5]),
        *((128,), LANES),
    ),
    "scatter": (
        lambda d, x: vf.scatter(d, x, BACKWARDS, MASK),
        lambda d, x: np.where(MASK, x, d[::-1])[::-1],
        LANES,
        LANES,
    ),
}


@pytest.mark.parametrize("name", FORMULAS | REGISTER_FORMULAS)
def test_derivative_against_differences(rng, name):
    """Along three directions, which mix all of the partial derivatives."""
    function, formula, *shapes = (FORMULAS | REGISTER_FORMULAS)[name]
    is_positive = name in ("sqrt", "ln", "log", "log2", "log10")
    sources = [ordinary(rng, shape, form="TLOG" * is_positive) for shape in shapes]
    for x in sources:
        if name in LANEWISE and x.shape:
            x[~MASK] = rng.choice(AWKWARD, (~MASK).sum())
    weights = ordinary(rng, np.size(formula(*sources)), np.float16).astype(np.float64)
    got = pulled_back(lambda *xs: function(*xs).ravel(), sources, weights)
    for _ in range(3):
        steps = [1e-8 * rng.normal(size=shape) for shape in shapes]
        above, below = (
            formula(*(x.astype(np.float64) + sign * dx for x, dx in zip(sources, steps, strict=True)))
            for sign in (1, -1)
        )
        terms = np.concatenate([(gradient * step).ravel() for gradient, step in zip(got, steps, strict=True)])
        assert abs(terms.sum() - weights @ np.ravel(above - below) / 2) < 1e-5 * abs(terms).sum()


OF_CONVERSIONS = {"TCVT", "TDEQUANT", "TADDDEQRELU"}
"""Each has a test above."""
WITHOUT_FLOAT_RESULTS = {"TCMP", "TCMPS", "TTRI", "TCI"}
ON_INTEGERS_AND_MASKS = """
    addc subc mull shift_left shift_right pack unpack histograms unsqueeze eq ne lt le gt ge create_mask update_mask
    get_mask_spr mask_gen_with_reg_tensor create_addr_reg clear_spr mem_bar load_unalign_init load_unalign_pre
    unalign_reg_for_store store_unalign_post
"""


def test_every_instruction_on_floats_is_tested():
    def is_on_floats(op):
        return op.types is None or any(x in FLOATS for listed in op.types.values() for types in listed for x in types)

    on_floats = {name for name, forms in FORMS.items() if any(op.meaning and is_on_floats(op) for op in forms)}
    operations = {name for name in vf.__all__ if name.islower()} - set(ON_INTEGERS_AND_MASKS.split())
    tested = {*SLOPES, *EXPANDING, *PARTIAL, *FORMULAS, *REGISTER_FORMULAS, *OF_CONVERSIONS, *REFUSED}
    assert (on_floats | operations) - tested == WITHOUT_FLOAT_RESULTS & on_floats
