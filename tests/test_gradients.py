"""Gradients of instructions and through memory. Expected values are the derivatives written out by hand."""

import jax
import numpy as np
import pytest

import ptojax
from lane_support import ORACLES, SHAPE, VALID, Held, launch, operands_for, pure, record_of, signatures
from ptojax import TASSIGN, TLOAD, TMUL, TSTORE, PtoError, Tile, isa
from support import BF16, CHIPS, is_float, line_of, pack, tiled_prelu
from test_tile_expand import EXPANDING, PARTIAL


def gradients(run, *arguments, of=(0, 1)):
    return [np.asarray(g) for g in jax.grad(lambda *a: run(*a)["out"].sum(), of)(*arguments)]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize("target", CHIPS)
def test_the_unwritten_part_of_a_tile_adds_nothing(target, lowered, dtype):
    x, slope = np.array([[-2, 3]], dtype), np.array([[0.5, 0.5]], dtype)
    dx, dslope = gradients(tiled_prelu.on(target, lowered=lowered), x, slope, 0 * x)
    assert (dx.tolist(), dslope.tolist()) == ([[0.5, 1]], [[-2, 0]])


def test_several_cores_with_tails_under_jit_and_vmap(rng):
    x, slope = rng.normal(size=(2, 3, 40, 63)).astype(np.float32)
    x[:, 0, 0] = 0
    run = tiled_prelu.on("a2a3", cores=2)
    dx, dslope, dout = jax.jit(jax.vmap(jax.grad(lambda *a: run(*a)["out"].sum(), (0, 1, 2))))(x, slope, x)
    np.testing.assert_array_equal(dx, np.where(x > 0, 1, slope))
    np.testing.assert_array_equal(dslope, np.where(x > 0, 0, x))
    assert not dout.any()


@pytest.mark.parametrize(("target", "lowered"), [("a5", False), ("a2a3", True)])
def test_an_unused_infinite_slope_adds_nothing(target, lowered):
    x, slope = np.array([[2, np.inf]], np.float32), np.array([[np.inf, 1]], np.float32)
    assert [g.tolist() for g in gradients(tiled_prelu.on(target, lowered=lowered), x, slope, x)] == [[[1, 1]], [[0, 0]]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_through_tiles_of_other_shapes_at_one_address(dtype):
    @ptojax.kernel
    def reshaped(x, y, out):
        top, bottom, wide = Tile((1, 16), x.dtype), Tile((1, 16), x.dtype), Tile((1, 32), x.dtype)
        for tile, address in ((top, 0), (bottom, 16 * x.dtype.itemsize), (wide, 0)):
            TASSIGN(tile, address)
        loads = TLOAD(top, x), TLOAD(bottom, y)
        TSTORE(out, wide, TMUL(wide, wide, wide, *loads))

    x, y = np.arange(32, dtype=dtype).reshape(2, 1, 16)
    dx, dy = gradients(reshaped, x, y, np.zeros((1, 32), dtype))
    assert (dx.tolist(), dy.tolist()) == ((2 * x).tolist(), (2 * y).tolist())


def test_a_scalar_and_the_part_of_a_tensor_that_is_kept():
    @ptojax.kernel
    def fill_part(value, out):
        tile = Tile((1, 16), "f16", valid=(1, 3))
        ptojax.TEXPANDS(tile, value)
        TSTORE(out[1:4], tile)

    dvalue, dout = gradients(fill_part, 0.5, np.zeros(5, np.float16))
    assert (dvalue, dout.tolist()) == (3, [1, 0, 0, 0, 1])


def test_reinterpreted_bytes_raise_instead_of_giving_zero():
    @ptojax.kernel
    def by_way_of_integers(x, out):
        floats, integers = Tile((1, 8), "f32"), Tile((1, 8), "i32")
        TASSIGN(floats, 0)
        TASSIGN(integers, 0)
        changed = TMUL(integers, integers, integers, TLOAD(floats, x))
        TSTORE(out, floats, changed)

    x = np.ones((1, 8), np.float32)
    with pytest.raises(PtoError, match=f":{line_of(by_way_of_integers, 'TMUL')}: no gradient can pass here"):
        gradients(by_way_of_integers, x, x, of=(0,))


def test_the_step_engine_raises_instead_of_giving_zero():
    x = np.ones((1, 8), np.float32)
    with pytest.raises(PtoError, match=f":{line_of(tiled_prelu, 'TLOAD(a')}: the step engine cannot run under"):
        gradients(tiled_prelu.on(engine="step"), x, x, x)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_pure_functions(dtype):
    least = float(np.finfo(dtype).smallest_subnormal)
    a, b = np.array([-2, least, 3, np.nan], dtype), np.array([4, 0, 5, 1], dtype)

    def derivative(function, *rest):
        return jax.grad(lambda a: function(a, *rest)[:3].sum())(a)[:3].tolist()

    assert derivative(isa.trelu) == [0, 1, 1]
    assert derivative(isa.tmul, b) == [4, 0, 5]
    assert derivative(isa.tprelu, b) == [4, 1, 1]
    assert derivative(isa.vf.abs_sub, b, np.array([True, True, False, False])) == [-1, 1, 0]
    assert derivative(lambda a: isa.tsel(np.array([0b101], np.uint8), a, b)) == [1, 0, 1]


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
AWKWARD = [0, -0.0, -1, np.inf, -np.inf, np.nan, 6e4]


def ordinary(rng, shape, dtype=np.float32, form=""):
    signs = 1 if form.startswith(("TLOG", "TSQRT", "TRSQRT", "TPOW")) else rng.choice([-1, 1], shape)
    return np.array(signs * rng.uniform(0.25, 3, shape)).astype(dtype)


def pulled_back(function, sources, weights):
    def pull(sources, weights):
        result, backward = jax.vjp(function, *sources)
        return backward(weights.astype(result.dtype))

    return [np.asarray(gradient, np.float64) for gradient in jax.jit(pull)(sources, weights)]


def assert_gradients(got, slopes, sources, weights):
    """Lanes without weight add nothing, and an operand that is spread gets the sum over its lanes."""
    tolerance = 2e-5 if all(x.dtype == np.float32 for x in (*sources, weights)) else 1e-2
    for gradient, slope, x in zip(got, slopes(*(x.astype(np.float64) for x in sources)), sources, strict=True):
        terms = np.where(weights == 0, 0, slope * weights.astype(np.float64))
        axes = tuple(axis for axis in (0, 1) if x.shape[axis : axis + 1] != terms.shape[axis : axis + 1])
        want, scale = (y.sum(axes).reshape(x.shape) for y in (terms, abs(terms)))
        assert (abs(gradient - want) <= tolerance * scale).all(), (gradient, want)


def with_discarded_lanes(rng, sources, dtype):
    """Weights that are zero outside VALID, and in a row inside it. There the tiles get awkward values."""
    weights = np.zeros(SHAPE, dtype)
    weights[1 : VALID[0], : VALID[1]] = ordinary(rng, (VALID[0] - 1, VALID[1]), np.float16)
    for x in sources:
        if x.shape == SHAPE:
            x[weights == 0] = rng.choice(AWKWARD, (weights == 0).sum())
    return weights


def gradient_case(rng, form, dtype):
    sources = [ordinary(rng, SHAPE if x.is_place else (), dtype, form) for x in record_of(form).sources]
    return sources, with_discarded_lanes(rng, sources, dtype)


def test_every_instruction_on_floats_is_in_the_table():
    on_floats = {form for form in ORACLES if any(is_float(types[0]) for types, _ in signatures(form, "cpu_sim"))}
    assert on_floats - set(SLOPES) == {"TAND", "TOR"}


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
        ("TDIVS reversed", "a5", True),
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


@pytest.mark.parametrize("name", [*PARTIAL, "TPARTARGMAX", "TPARTARGMIN"])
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


@pytest.mark.parametrize(
    "call",
    [
        lambda x: isa.tand(x, x),
        lambda x: isa.tor(x, x),
        lambda x: isa.tcvt(x, "f8e4m3"),
        lambda x: isa.tquant(x, x[:, :1], quant_type="INT8_SYM"),
        lambda x: isa.tquant(x, quant_type="MXFP8")[2],
    ],
)
def test_what_has_no_derivative_raises(call):
    with pytest.raises(PtoError, match="no gradient can pass here"):
        jax.grad(lambda x: call(x).astype(np.float32).sum())(np.ones((1, 32), np.float32))


@ptojax.kernel
def guarded_log(x, scale, out):
    a, logs, mask, tmp = (
        Tile((1, 8), "f32", valid=x.shape),
        Tile((1, 8), "f32", valid=x.shape),
        Tile((1, 32), "u8"),
        Tile((1, 32), "u8"),
    )
    TLOAD(a, x)
    ptojax.TLOG(logs, a)
    ptojax.TMULS(logs, logs, scale)
    ptojax.TCMPS(mask, a, 0, "GT")
    ptojax.TSELS(a, mask, logs, tmp, scale)
    TSTORE(out, a)


@pytest.mark.parametrize("differentiate", [jax.grad, jax.jacfwd])
def test_a_branch_that_is_not_selected_adds_nothing(differentiate):
    x = np.float32([[4, -1, 0, np.nan, 0.5]])
    dx, dscale = differentiate(lambda *a: guarded_log(*a, x)["out"].sum(), (0, 1))(x, 3.0)
    assert dx.tolist() == [[0.75, 0, 0, 0, 6]]
    assert dscale == pytest.approx(3 + np.log(2))


def test_a_lane_that_is_used_keeps_its_infinite_or_undefined_derivative():
    got = jax.jit(jax.grad(lambda x: isa.tlog(x).sum() + isa.tsqrt(x).sum()))(np.float32([0, -1, 4]))
    np.testing.assert_array_equal(got, [np.inf, np.nan, 0.5])


def test_forward_mode_and_second_derivatives(rng):
    (a, b), (ta, tb) = ordinary(rng, (2, 2, 9), form="TPOW")
    _, tangent = jax.jit(lambda *xs: jax.jvp(isa.tdiv, xs[:2], xs[2:]))(a, b, ta, tb)
    np.testing.assert_allclose(tangent, ta / b - tb * a / b**2, rtol=1e-4)
    hessian = jax.jit(jax.hessian(lambda x: isa.tmul(x, isa.tlog(x)).sum()))(a)
    np.testing.assert_allclose(hessian, np.diag(1 / a), rtol=1e-5)


def test_the_quotient_in_a_remainder_is_exact():
    """In f32, 1 / 0.1 rounds up to 10."""
    assert pulled_back(isa.trem, [np.float32([1]), np.float32([0.1])], np.ones(1))[1] == -9


@ptojax.kernel
def any_prelu(x, slope, out):
    """`slope` is a number, a row, a column or as large as x."""
    shape = getattr(slope, "shape", ())
    a, s, d = (Tile((16, 64), x.dtype) for _ in range(3))
    row, column, tmp = Tile((1, 64), x.dtype, valid=(1, x.shape[1])), Tile((16, 16), x.dtype), Tile((17, 32), "u8")
    if shape[:1] == (1,):
        TLOAD(row, slope)
    for top in range(16 * ptojax.block_idx(), x.shape[0], 16 * ptojax.block_num()):
        rows = min(16, x.shape[0] - top)
        for tile in (a, s, d):
            tile.set_valid(rows, x.shape[1])
        TLOAD(a, x[top : top + rows])
        if shape == x.shape:
            TLOAD(s, slope[top : top + rows])
        elif shape[:1] == (1,):
            ptojax.TCOLEXPAND(s, row)
        elif shape:
            column.set_valid(rows, 1)
            TLOAD(column, slope[top : top + rows])
            ptojax.TROWEXPAND(s, column)
        if shape:
            ptojax.TPRELU(d, a, s, tmp)
        else:
            ptojax.TLRELU(d, a, slope)
        TSTORE(out[top : top + rows], d)


@pytest.mark.parametrize(
    ("shape", "target", "lowered"),
    [((), "a5", True), ((1, 50), "a2a3", True), ((40, 1), "a5", False), ((40, 50), "a2a3", False)],
)
def test_slope_gradients_match_torch(rng, shape, target, lowered):
    torch = pytest.importorskip("torch")
    x, weights, slope = ordinary(rng, (40, 50)), ordinary(rng, (40, 50)), ordinary(rng, shape)
    x[::3, ::4] = 0
    run = any_prelu.on(target, cores=2, lowered=lowered)
    got = pulled_back(lambda x, slope: run(x, slope, 0 * x)["out"], [x, slope], weights)

    leaves = [torch.tensor(array, requires_grad=True) for array in (x, slope)]
    by_channel = {(40, 1): (1, 40, 50), (40, 50): (1, 2000)}.get(shape, x.shape)
    result = torch.nn.functional.prelu(leaves[0].reshape(by_channel), leaves[1].reshape(-1))
    for ours, theirs in zip(
        got, torch.autograd.grad(result.reshape(x.shape), leaves, torch.tensor(weights)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-4)


MANY = np.full((700, 100), -1, np.float16)
"""Adding them up one by one in f16 stops at -2048, and their sum is too large for f16."""


def leaky_kernel(slope, x, lowered):
    return launch("TLRELU", [Held(x, x.shape), Held(x, x.shape), slope], {"lowered": lowered})


@pytest.mark.parametrize(
    "leaky",
    [
        lambda slope: isa.tlrelu(MANY, slope),
        lambda slope: isa.vf.leaky_relu(MANY, slope, MANY < 0),
        lambda slope: leaky_kernel(slope, MANY.reshape(875, 80), lowered=False),
        lambda slope: leaky_kernel(slope, MANY.reshape(875, 80), lowered=True),
    ],
    ids=["pure", "registers", "kernel", "lowered"],
)
def test_a_slope_shared_by_f16_lanes_adds_up_in_f32(leaky):
    assert jax.jit(jax.grad(lambda slope: leaky(slope).astype(np.float32).sum()))(0.25) == -70_000


@pytest.mark.parametrize(
    ("use", "shape", "total"),
    [
        (lambda s, x: isa.tprelu(x, isa.texpands(s, x.shape, "f16")), (), -60000),
        (lambda s, x: isa.tprelu(x, isa.tcolexpand(s, x.shape)), (1, 16), -3750),
        (lambda s, x: isa.tprelu(x.T, isa.trowexpand(s, x.T.shape)), (16, 1), -3750),
        (lambda s, x: isa.tsels(pack(x > 0), x, s), (), 48000),
        (lambda s, x: isa.vf.muls(x, s, x < 0), (), -60000),
        (lambda s, x: launch("TMULS", [Held(x, (3000, 15)), Held(x, (3000, 15)), s], {"lowered": True}), (), -56250),
    ],
    ids=["scalar", "row", "column", "selected", "registers", "loop"],
)
def test_an_f16_value_that_lanes_share_gets_a_sum_rounded_once(use, shape, total):
    x, shared = np.full((3000, 16), -1.25, np.float16), np.full(shape, 0.5, np.float16)
    gradient = jax.jit(jax.grad(lambda s: use(s, x).astype(np.float32).sum()))(shared)
    assert gradient.dtype == np.float16 and (gradient == np.float16(total)).all()
