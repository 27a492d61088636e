"""Failures are grouped by their likely causes, and mapped as rates."""

import re

import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TSTORE, Input, Output, Sweep, Tile
from support.sweeps import Page

pytestmark = pytest.mark.usefixtures("cases_in_tmp_path")


@ptojax.kernel
def copy(x, out):
    tile = Tile((16, 64), x.dtype, valid=x.shape)
    TLOAD(tile, x)
    TSTORE(out, tile)


def wrong(error, **axes):
    """A copy, against a reference that adds `error(x, *axes)`."""

    def arguments(rows=2, columns=8, dtype="i32", **_):
        return {"x": Input((rows, columns), dtype).uniform(0, 9), "out": Output((rows, columns), dtype)}

    return Sweep(copy, lambda x, **others: x + error(x, *(others[axis] for axis in axes)), arguments, axes=axes)


def last(x, axis):
    return np.indices(x.shape)[axis] == x.shape[axis] - 1


def rates(outcome):
    """For each map: the share that fails at each place."""
    figures = [Page(figure).text for figure in re.findall("<figure>.*?</figure>", outcome._repr_html_(), re.DOTALL)]
    cells = (re.findall(r"row (-?\d+), column (-?\d+): ([\d.]+)%", figure) for figure in figures)
    return [{(int(row), int(column)): float(rate) for row, column, rate in found} for found in cells if found]


def test_a_fault_that_is_the_same_everywhere_has_one_rate_and_one_group():
    outcome = wrong(lambda x, *_: 1, rows=[1, 2, 7], columns=[3, 8]).run(12)
    near, far = rates(outcome)
    assert len(near) == len(far) == 7 * 8 and {*near.values(), *far.values()} == {100}
    assert [x["where"] for x in outcome.groups] == [{}]


def test_a_fault_in_the_last_column_is_at_one_place_from_the_far_edge():
    near, far = rates(wrong(lambda x, *_: last(x, 1), columns=[3, 5, 8, 9]).run(8))
    assert {column: near[0, column] for _, column in near} == {2: 25, 4: 33.3, 7: 50, 8: 100}
    assert far == {(-1, -1): 100, (-2, -1): 100}


def test_tails_of_rows_and_of_columns_are_told_apart():
    def error(x, rows, columns):
        return (last(x, 0) & (rows > 9)) | (last(x, 1) & (columns > 19))

    outcome = wrong(error, rows=range(5, 16), columns=range(15, 26)).run(121)
    tall, wide = [str(x) for x in range(10, 16)], [str(x) for x in range(20, 26)]
    assert sorted((x["where"]["rows"] == tall, x["where"]["columns"] == wide) for x in outcome.groups) == [
        (False, True),
        (True, False),
        (True, True),
    ]
    assert "rows=10 to 15; columns=15 to 19" in str(outcome)


def test_only_eight_groups_are_saved_and_the_worst_is_among_them(tmp_path):
    def error(x, dtype, n):
        return np.array([[1, 20, 300 + 7000 * (dtype == "u32") * n, 0, 0, 0, 0, 0]], x.dtype)

    outcome = wrong(error, dtype=["i16", "u16", "i32", "u32"], n=range(5)).run(20, out=tmp_path)
    saved = [x for x in outcome.groups if "mismatch" in x]
    assert len(outcome.groups) == 12 and {x["size"] for x in saved} == {x["size"] for x in outcome.groups}
    assert len(list((tmp_path / "cases").glob("*@*.case"))) <= 8 and str(outcome).count("no case is saved") == 4
    assert (saved[0]["most_ulps"], saved[0]["mismatch"]["shrunk"]["settings"]) == (28_300, {"dtype": "u32", "n": "4"})


def test_the_record_lists_the_first_thousand_failing_cases_and_does_not_grow(tmp_path):
    sizes = []
    for cases in (2400, 9600):
        outcome = wrong(lambda x, n: n, n=[0, 1]).run(cases, out=tmp_path / str(cases))
        assert outcome.failing_cases == list(range(1, 2000, 2))
        sizes.append((tmp_path / f"{cases}/record.json").stat().st_size)
    assert sizes[1] < sizes[0] + 100


def test_a_broadcast_operand_is_listed_and_a_reduction_says_that_there_is_more():
    @ptojax.kernel
    def weighted(x, weight, out):
        values, weights, sums = Tile((8, 64), "i32"), Tile((1, 64), "i32"), Tile((1, 64), "i32")
        TLOAD(values, x)
        TLOAD(weights, weight)
        ptojax.TCOLEXPANDMUL(values, values, weights)
        ptojax.TCOLSUM(sums, values)
        TSTORE(out, sums)

    inputs = {name: Input((rows, 64), "i32").uniform(1, 9999) for name, rows in (("x", 8), ("weight", 1))}

    def reference(x, weight):
        return x.sum(0, keepdims=True) * weight + (np.arange(64) == 5)

    outcome = Sweep(weighted, reference, inputs | {"out": Output((1, 64), "i32")}).run(1)
    places = [(x["input"], *x["index"]) for x in outcome.first_mismatch["places"].values()]
    assert places == [*(("x", row, 5) for row in range(4)), ("weight", 0, 5)]
    assert "more elements of x may feed this lane" in str(outcome)
