"""What a launch reads from outside its kernel is never left over from an earlier launch."""

import sys
from types import ModuleType

import numpy as np
import pytest

from ptojax import PtoError
from ptojax.frontends.pypto import vector_calls
from support import Compilations
from support.vf import pl, vf, written_kernel

Row = pl.Tensor[[1, 64], pl.DT_FP32]
TILE = pl.TileType([1, 64], pl.DT_FP32)
FACTOR, TABLE, ROWS, WEIGHTS, MODULE = 1.0, {"factor": 1.0}, [[1.0]], np.ones(1), ModuleType("settings")


class Settings:
    shared = 1.0

    @property
    def derived(self):
        return FACTOR

    @property
    def weight(self):
        return WEIGHTS[0]


SETTINGS = Settings()
SETTINGS.own = MODULE.factor = 1.0


@pl.vector_function
def multiply(tile, factor):
    every = vf.create_mask()
    vf.store_align(tile, vf.muls(vf.load_align(tile, 0), factor, every), every)


@pl.vector_function
def by_default(tile, factor=1.0):
    multiply(tile, factor)


@pl.vector_function
def callee(tile):
    multiply(tile, 1.0)


@pl.vector_function
def by_expressions(tile):
    multiply(tile, FACTOR * TABLE["factor"] * ROWS[0][0] * SETTINGS.weight)
    multiply(tile, Settings.shared * SETTINGS.own * SETTINGS.derived * MODULE.factor)
    callee(tile)


@pl.vector_function
def by_aliases(tile):
    settings, table, kind, module = SETTINGS, TABLE, Settings, MODULE
    multiply(tile, FACTOR * table["factor"] * ROWS[0][0] * settings.weight)
    multiply(tile, kind.shared * settings.own * settings.derived * module.factor)
    callee(tile)


class Point(float):
    @property
    def factor(self):
        return FACTOR


POINT = Point()


@pl.vector_function
def through_a_comprehension(tile):
    multiply(tile, [FACTOR for _ in (0,)][0])  # noqa: RUF015


@pl.vector_function
def through_its_own_name(tile):
    FACTOR = FACTOR * 1  # noqa: F823
    multiply(tile, FACTOR)


@pl.vector_function
def through_a_subclass(tile):
    point = POINT
    multiply(tile, point.factor)


@pl.vector_function
def through_an_argument(tile, point=POINT):
    multiply(tile, point.factor)


@pl.vector_function
def through_a_default(tile):
    by_default(tile)


def scaling(function):
    @pl.jit
    def kernel(x: Row):
        tile = pl.make_tile(TILE, addr=0)
        pl.load(tile, x, [0, 0])
        function(tile)
        pl.store(x, tile, [0, 0])

    return kernel


def factor_of(kernel):
    return kernel(np.ones((1, 64), np.float32))["x"][0, 0]


@pytest.mark.parametrize("function", [by_expressions, by_aliases], ids=lambda function: function.name)
def test_a_vector_function_follows_whatever_changes_and_compiles_nothing_for_a_new_number(monkeypatch, function):
    kernel, here = scaling(function), sys.modules[__name__]
    changes = [
        lambda: monkeypatch.setitem(TABLE, "factor", 2.0),
        lambda: monkeypatch.setattr(here, "ROWS", [[2.0]]),
        lambda: ROWS[0].insert(0, 4.0),
        lambda: monkeypatch.setattr(here, "WEIGHTS", np.full(1, 2.0)),
        lambda: WEIGHTS.fill(4),
        lambda: monkeypatch.setattr(Settings, "shared", 2.0),
        lambda: monkeypatch.setattr(SETTINGS, "own", 2.0),
        lambda: monkeypatch.setattr(MODULE, "factor", 2.0),
    ]
    assert factor_of(kernel) == 1
    with Compilations() as compilations:
        for count, change in enumerate(changes, 1):
            change()
            assert factor_of(kernel) == 2**count
        monkeypatch.setattr(here, "FACTOR", 3.0)  # read by name, and by a property
        assert factor_of(kernel) == 256 * 9
    assert compilations.count == 0
    monkeypatch.setattr(callee.function, "__code__", through_a_comprehension.function.__code__)
    assert factor_of(kernel) == 256 * 27
    monkeypatch.setattr(here, "callee", by_default)
    assert factor_of(kernel) == 256 * 9


@pytest.mark.parametrize(
    "function",
    [
        through_a_comprehension,
        through_its_own_name,
        through_a_subclass,
        through_an_argument,
        through_a_default,
        by_default,
    ],
    ids=lambda function: function.name,
)
def test_a_vector_function_follows_what_it_reads_in_a_roundabout_way(monkeypatch, function):
    kernel = scaling(function)
    for factor in (2.0, 3.0):
        monkeypatch.setitem(globals(), "FACTOR", factor)
        monkeypatch.setattr(by_default.function, "__defaults__", (factor,))
        assert factor_of(kernel) == factor


def test_a_translation_is_reused_until_a_value_differs_if_only_in_sign_or_type(monkeypatch):
    @pl.vector_function
    def scale(tile):
        multiply(tile, TABLE["factor"])

    kernel, translated, translate = scaling(scale), [], vector_calls._translate
    monkeypatch.setattr(vector_calls, "_translate", lambda *args: translated.append(args) or translate(*args))
    for factor, count in [(0.0, 1), (-0.0, 2), (1, 3), (1.0, 4), (True, 5), (float("nan"), 6), (float("nan"), 6)]:
        monkeypatch.setitem(TABLE, "factor", factor)
        assert repr(float(factor_of(kernel))) == repr(float(factor)) and len(translated) == count


def test_a_helper_follows_its_closure_defaults_and_code():
    def helper(tile, more=1.0):
        pl.mul(tile, tile, factor * more)

    def replacement(tile, more):
        pl.mul(tile, tile, factor + more)

    factor, kernel = 2.0, scaling(helper)
    assert factor_of(kernel) == 2
    factor = 3.0
    assert factor_of(kernel) == 3
    helper.__defaults__ = (5.0,)
    assert factor_of(kernel) == 15
    helper.__code__ = replacement.__code__  # as a notebook's autoreload does
    assert factor_of(kernel) == 8


def test_a_closure_variable_has_one_value_for_registers_and_tiles():
    @pl.vector_function
    def on_registers(tile):
        multiply(tile, factor)

    def both(tile):
        on_registers(tile)
        pl.mul(tile, tile, factor)

    factor, kernel = 2.0, scaling(both)
    assert factor_of(kernel) == 4
    factor = 3.0
    assert factor_of(kernel) == 9


def test_kernels_defined_in_a_loop_keep_their_own_values_in_all_their_functions():
    kernels = []
    for factor in (2.0, 3.0):

        @pl.vector_function
        def on_registers(tile):
            multiply(tile, factor)  # noqa: B023

        def on_tile(tile):
            pl.mul(tile, tile, factor)  # noqa: B023

        @pl.jit
        def kernel(x: Row):
            tile = pl.make_tile(TILE, addr=0)
            pl.load(tile, x, [0, 0])
            on_registers(tile)
            on_tile(tile)
            pl.store(x, tile, [0, 0])

        kernels.append(kernel)
    assert list(map(factor_of, kernels)) == [4, 9]


@pytest.mark.parametrize("on_registers", [False, True])
def test_numbers_that_python_finds_equal_are_different_arguments(on_registers):
    numbers = (0.0, -0.0, np.float32(0), np.float32(-0.0), float("nan"), -float("nan"))

    @pl.vector_function
    def fill(tile, number):
        vf.store_align(tile, vf.full(number, dtype=pl.DT_FP32), vf.create_mask())

    @pl.jit
    def kernel(out: pl.Tensor[[6, 64], pl.DT_FP32]):
        tile = pl.make_tile(TILE, addr=0)
        for i in pl.range(6):
            if on_registers:
                fill(tile, numbers[i])
            else:
                pl.expands(tile, numbers[i])
            pl.store(out, tile, [i, 0])

    assert np.signbit(kernel(np.ones((6, 64), np.float32))["out"][:, 0]).tolist() == [False, True] * 3


def test_a_kernel_keeps_the_text_that_defined_it_when_its_file_is_edited(tmp_path):
    text = """from support.vf import pl
def helper(tile):
    pl.mul(tile, tile, {0})
@pl.jit
def kernel(x: pl.Tensor[[1, 64], pl.DT_FP32]):
    tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
    pl.load(tile, x, [0, 0])
    helper(tile)
    pl.add(tile, tile, {0})
    pl.store(x, tile, [0, 0])
"""
    kernels = [written_kernel(tmp_path, text.format(number)) for number in (2, 30)]
    assert list(map(factor_of, kernels)) == [4, 60]


def test_a_branch_at_run_time_cannot_choose_between_the_zeros():
    @pl.vector_function
    def choose(tile):
        for i in pl.range(2):
            zero = 0.0
            if i:
                zero = -0.0
            multiply(tile, zero)

    with pytest.raises(PtoError, match="zero changes at run time"):
        factor_of(scaling(choose))
