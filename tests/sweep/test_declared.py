"""Users' own sweeps: references, distributions, axes and comparisons."""

from fractions import Fraction

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import torch

import ptojax
from ptojax import TADDS, TSTORE, Input, Output, PtoError, Sweep
from ptojax.kernels import abs_sub
from ptojax.sweep.base.compare import Comparison, bin_label
from ptojax.sweep.base.counting import count
from ptojax.sweep.base.lane_maps import LaneMap
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.declaring.interop import converted
from support import BF16, Compilations, bits, pairs
from support.sweeps import AXES, SHAPE, arguments, by_maximum, loaded, passing, prelu_plus_one, right

pytestmark = pytest.mark.usefixtures("cases_in_tmp_path")


def drawn(given, cases=range(64), seed=0):
    return given._distribution.draw(seed, cases, 0, given.shape)


def test_a_sweep_counts_the_valid_elements_of_every_combination():
    outcome = passing.run()
    assert outcome and (outcome.name, outcome.cases, outcome.mismatches) == ("passing", 12, 0)
    assert outcome.elements == 2 * (1 + 5 + 16) * (7 + 64)
    assert "equal the reference, bit for bit" in str(outcome)
    assert f'<td class="">{outcome.elements:,}</td>' in outcome._repr_html_()


@pytest.mark.parametrize(
    ("reference", "library"),
    [
        (lambda x, slope: torch.where(x > 0, x, x * slope) + 1, "torch"),
        (jax.jit(lambda x, slope: jnp.where(x > 0, x, x * slope) + 1), None),
        (lambda x, slope, rows, cols: {"out": prelu_plus_one(x, slope)[:rows, :cols]}, None),
        (lambda x, slope: np.where(x > 0, x, x * slope).astype(np.float64) + 1, None),
        (right.on("cpu_sim"), None),
        ("a2a3", None),
    ],
)
def test_each_kind_of_reference(reference, library):
    Sweep(right, reference, arguments, axes=AXES, library=library).verify(6)


def test_verify_raises_the_report():
    with pytest.raises(AssertionError, match=r"by_maximum: \d+ of 4,096 elements fail(.|\n)*first=0\)"):
        Sweep(by_maximum, prelu_plus_one, arguments()).verify(4)


@pytest.mark.parametrize("in_tensors", [False, True])
def test_valid_shapes_vary_without_compiling(in_tensors):
    def sweep(rows, cols):
        if in_tensors:
            kernel, shaped = right, lambda rows, cols: dict.fromkeys(["x", "slope"], Input((rows, cols), "f16"))
            return Sweep(
                kernel,
                prelu_plus_one,
                lambda rows, cols: shaped(rows, cols) | {"out": Output((rows, cols), "f16")},
                axes={"rows": rows, "cols": cols},
            )
        return Sweep(right.on(engine="graph"), prelu_plus_one, arguments, axes={"rows": rows, "cols": cols})

    sweep([3, 4], [9]).verify(2 * 2)
    with Compilations() as compilations:
        sweep([1, 7, 15], [1, 33, 63]).verify(2 * 9)
    assert compilations.count == 0


def test_the_engines_give_the_same_tally():
    tallies = [Sweep(by_maximum.on(engine=x), right, arguments, axes=AXES).run(24)._tally for x in ("step", "graph")]
    assert tallies[0].to_json() == tallies[1].to_json() and tallies[0].mismatches > 0


def test_a_kernel_may_depend_on_an_axis_and_hold_64_bits():
    def given(registers):
        a = Input((registers, 32), "i64")
        return {"a": a, "b": a, "mask": np.full((registers, 32), 255, np.uint8), "out": Output(a.shape, "i64")}

    for reference in (lambda a, b: abs(a - b), jax.jit(lambda a, b: abs(a - b))):
        Sweep(lambda registers: abs_sub.problem(registers)[0], reference, given, axes={"registers": [2]}).verify(3)


def test_scalars_are_drawn_or_taken_from_an_axis_and_a_tensor_may_change_in_place():
    @ptojax.kernel
    def shift(x, by, again):
        (a,) = loaded(*SHAPE, x)
        for scalar in (by, again):
            TADDS(a, a, scalar)
        TSTORE(x, a)

    given = {"x": Input(SHAPE, "f16"), "by": Input((), "f16").uniform(1, 2)}
    for engine in ("step", "graph"):
        Sweep(shift.on(engine=engine), lambda x, by, again: x + by + again, given, axes={"again": [0.5, 3.0]}).verify(4)
    assert Sweep(shift, lambda x, by: x + by + 0.5, given, axes={"again": [0.5, 3.0]}).run(4)._tally.failed_cases == 2


def test_a_kernel_that_steers_by_its_data_runs_on_the_step_engine():
    @ptojax.kernel
    def first_rows(x, rows, out):
        (a,) = loaded(int(rows), 64, x)
        TSTORE(out[: int(rows)], a)

    def reference(x, rows):
        return np.where(np.arange(16)[:, None] < rows, x, 0)

    given = {"x": Input(SHAPE, "f16"), "rows": Input((), "i32").uniform(1, 16), "out": np.zeros(SHAPE, np.float16)}
    Sweep(first_rows, lambda x, rows: {"out": reference(x, rows)}, given).verify(600)


@pytest.mark.parametrize(("rows", "bar"), [(4, "NaN against a number"), (6, "stray write")])
def test_writing_too_little_or_too_much_fails_whatever_the_tolerance(rows, bar):
    outcome = Sweep(right, prelu_plus_one, arguments(5, 64) | {"rows": rows}, atol=1e9).run(2)
    ((_, failed),) = outcome._tally.histograms.values()
    assert {bin_label(at): lanes for at, lanes in enumerate(failed) if lanes} == {bar: 2 * 64}
    maps = outcome._tally.maps if rows < 5 else outcome._tally.stray_maps
    assert maps["out"].counts.nonzero()[0].tolist() == [max(rows, 5) - 1] * 64


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_float_distributions(dtype):
    x = Input((50, 30), dtype)
    uniform, normal = (drawn(given).astype(np.float64) for given in (x.uniform(-1, 3), x.normal(2, 0.5)))
    assert -1 <= uniform.min() < -0.99 and 2.98 < uniform.max() <= 3
    np.testing.assert_allclose(np.quantile(uniform, [0.25, 0.5, 0.75]), [0, 1, 2], atol=0.03)
    np.testing.assert_allclose([normal.mean(), normal.std(), (normal > 2.5).mean()], [2, 0.5, 0.1587], atol=0.01)
    assert len(np.unique(uniform)) > (90_000 if dtype == "f32" else 1000)


def test_other_distributions():
    x = Input(3000, "f16")
    assert np.isnan(drawn(x)).any() and np.isfinite(drawn(x.finite())).all() and drawn(x.finite()).max() == 65504
    assert set(bits(drawn(x.choice([-0.0, 1.5, np.inf]))).flat) == {0x8000, 0x3E00, 0x7C00}
    assert set(drawn(Input(99, "i8").uniform(-3, 2)).flat) == {-3, -2, -1, 0, 1, 2}
    assert set(drawn(Input(99, "i64").uniform(2**32 - 1, 2**32 + 1)).flat) == {2**32 - 1, 2**32, 2**32 + 1}
    assert 0.4 < (drawn(Input(99, "i64").uniform(-(2**63), 2**63 - 1)) < 0).mean() < 0.6
    shuffled = drawn(Input(9, "i32").drawn(lambda rng, shape: rng.permutation(shape[0])))
    assert (np.sort(shuffled) == np.arange(9)).all() and len(np.unique(shuffled, axis=0)) > 60


def test_a_draw_depends_on_the_seed_and_the_case_but_not_on_its_neighbours():
    x = Input(3000, "f16").normal()
    many = drawn(x, range(100))
    assert (many[77] == drawn(x, [77])[0]).all()
    for other in (many[78], drawn(x, [77], seed=1)[0], np.roll(many[77], 1024)):
        assert (many[77] == other).mean() < 0.01


@pytest.mark.parametrize("dtype", [np.float16, BF16, ml_dtypes.float8_e5m2, np.int16])
def test_ulps_count_the_numbers_in_between(dtype, rng):
    every = np.arange(256 ** np.dtype(dtype).itemsize).astype(bits(dtype(0)).dtype).view(dtype)
    numbers = np.unique(every.astype(np.float64))
    numbers = numbers[~np.isnan(numbers)]
    first = rng.integers(0, len(numbers), 2000)
    second = np.clip(first + rng.integers(-9, 10, 2000), 0, len(numbers) - 1)
    bars, fail = Comparison(ulps=4).judge(numbers[first].astype(dtype), numbers[second].astype(dtype))
    labels = ["same bits", "1", "2", *["up to 4"] * 2, *["up to 8"] * 4, "up to 16"]
    assert list(map(bin_label, bars)) == [labels[apart] for apart in abs(first - second)]
    assert (fail == (abs(first - second) > 4)).all()


def test_tolerances_are_those_of_isclose():
    got, want = pairs(np.float32, 3000)
    near = (want * np.random.default_rng(1).uniform(0.98, 1.02, len(want))).astype(np.float32)
    for result in (got, near):
        _, fail = Comparison(rtol=0.01, atol=1e-3, nan_bits=False).judge(result, want)
        assert (~fail == np.isclose(result.astype(float), want.astype(float), 0.01, 1e-3, equal_nan=True)).all()


def test_zeros_nans_and_64_bit_limits():
    got, want = np.array([[0x8000, 0x7E01], [0, 0x7E00]], np.uint16).view(np.float16)
    ways = Comparison(), Comparison(nan_bits=False), Comparison(ulps=0)
    assert [way.judge(got, want)[1].tolist() for way in ways] == [[True, True], [True, False], [False, True]]
    got, want = np.array([[2**63 - 1, 2**63 - 1, 2**63 - 1], [2**63 - 2, 2**63 - 3, -(2**63)]])
    assert Comparison(atol=1).judge(got, want)[1].tolist() == [False, True, True]


def test_a_wider_reference_is_rounded_once():
    above_a_tie = float(1 + Fraction(1, 2**8) + Fraction(1, 2**40))
    assert converted("it", np.array([above_a_tie, 1 + 2**-8]), np.dtype(BF16)).tolist() == [1 + 2**-7, 1]


def test_tallies_add_up_however_the_cases_are_cut(rng):
    want = rng.integers(0, 3, (20, 5, 200), np.int8)
    got = want + (rng.random(want.shape) < np.linspace(-0.01, 0.01, 20)[:, None, None]) * rng.integers(
        1, 4, want.shape, np.int8
    )

    def part(cases):
        return count(cases, Comparison(ulps=1), {"y": want[cases]}, [{"y": got[cases]}], {})

    whole, fails = part(range(20)), got - want > 1
    assert (whole.mismatches, list(whole.failing_cases)) == (fails.sum(), np.flatnonzero(fails.any((1, 2))).tolist())
    assert (whole.maps["y"].counts == fails.reshape(20, 5, 50, 4).sum((0, 3))).all()
    pieces = [part(range(start, 20, 3)) for start in rng.permutation(3)]
    assert Tally.from_json(sum(pieces, Tally()).to_json()).to_json() == whole.to_json()


def test_maps_of_different_shapes_merge_on_the_coarser_grid():
    small, large = (
        LaneMap.of((3, 64), np.array([2, 2]), np.array([62, 63])),
        LaneMap.of((1, 128), np.array([0]), np.array([127])),
    )
    merged = small.merged(large)
    assert merged.extent == (3, 128) and {tuple(at): merged.counts[tuple(at)] for at in np.argwhere(merged.counts)} == {
        (2, 31): 2,
        (0, 63): 1,
    }


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kernel": right._function}, "needs @ptojax.kernel"),
        ({"reference": 3}, "reference must be a function or a Kernel"),
        ({"reference": "a7"}, "unknown target 'a7'"),
        ({"reference": lambda x, y: x}, "takes 'y', but is given arguments by name, from x and slope"),
        ({"reference": lambda x: None}, "must be an array of numbers, not NoneType"),
        ({"reference": lambda x: x[0]}, "out is 64, not 16x64"),
        ({"reference": lambda x: (x, x)}, "returned 2 for out"),
        ({"reference": lambda x: {"x": x}}, "returned nothing for out"),
        ({"reference": lambda x: {"out": x, "y": x}}, "returned 'y'"),
        ({"reference": lambda x: x.missing}, r"test_declared.py:\d+: AttributeError.*in sweep right, case 0"),
        ({"arguments": arguments() | {"colour": 1}}, "unexpected keyword argument 'colour'"),
        ({"arguments": lambda size: {}}, "takes 'size'"),
        ({"axes": {"rows": []}}, "must have from 1 to 65,536 values"),
        ({"axes": {"rows": range(10**12)}}, "must have from 1 to 65,536 values"),
        ({"axes": {"rows": {1, 2}}}, "axis rows must be a list"),
        ({"axes": {"rows": range(300), "cols": range(300)}}, "90,000 combinations"),
        ({"axes": {"rows": [17]}}, r"in sweep right, case 0, rows=17"),
        ({"axes": {"row": [1, 2]}}, "no kernel or function has a parameter for the axis row"),
        ({"reference": "a5"}, "would compare its kernel on a5 with itself"),
        ({"reference": lambda x: [x, 1]}, "must be an array of numbers"),
        ({"reference": np.add}, "wrap it in a lambda|takes 'x1'"),
        ({"ulps": 0.5}, "ulps must be a whole number"),
        ({"rtol": float("nan")}, "rtol must be a number"),
        ({"library": "tf"}, "library must be 'numpy', 'jax' or 'torch'"),
        ({"targets": []}, "one or more targets"),
        ({"cases": 0}, "cases must be from 1"),
    ],
)
def test_a_bad_declaration_is_refused(changes, message):
    with pytest.raises(PtoError, match=message):
        Sweep(**{"kernel": right, "reference": prelu_plus_one, "arguments": arguments()} | changes).run(1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Input(4, "f16").uniform(0, 1e6), "reaches 1e.06, which f16 does not hold"),
        (lambda: Input(4, "f16").uniform(2, 1), "low is above high"),
        (lambda: Input(4, "i8").uniform(0, 128), "cannot be 128"),
        (lambda: Input(4, "i8").normal(), "i8 has no normal distribution"),
        (lambda: Input(4, "f32").choice([]), "one or more numbers"),
        (lambda: Input((2**20, 2**20), "f32"), "at most 2.31 elements"),
        (lambda: Output((4, 4), "f32", valid=(5, 4)), "5x4 does not fit"),
        (lambda: converted("it", np.array([300]), np.dtype(np.int8)), "holds 300, which is no i8"),
    ],
)
def test_a_bad_tensor_is_refused(make, message):
    with pytest.raises(PtoError, match=message):
        make()
