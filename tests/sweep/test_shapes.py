"""Shapes share their compiled code, and give what they would give alone."""

import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TSTORE, Input, Output, PtoError, Sweep, Tile
from ptojax.bench import example_sweeps, pypto_kernels
from ptojax.sweep.running import run

pytestmark = pytest.mark.usefixtures("cases_in_tmp_path")


def tails(rows, columns, kernel=example_sweeps.fused, reference=example_sweeps.reference):
    return Sweep(kernel, reference, example_sweeps.tensors, axes={"rows": rows, "columns": columns})


def test_new_shapes_compile_nothing():
    first = tails([33], [130]).run(5)
    outcome = tails([1, 32, 47, 70], [5, 128, 129, 300]).run(80)
    assert first and outcome and (outcome.engines, outcome.programs) == (["lockstep"], 0)
    assert "ran on the lockstep engine, with 0 compiled programs" in str(outcome)


def test_programs_are_counted_and_a_resumed_run_still_says_how_it_ran(tmp_path):
    @ptojax.kernel
    def unusual(x, out):
        tile = Tile((23, 88), "i32", valid=x.shape)
        TLOAD(tile, x)
        ptojax.TNEG(tile, tile)
        ptojax.TABS(tile, tile)
        TSTORE(out, tile)

    def arguments(rows):
        return {
            "x": Input((rows, 9), "i32").drawn(lambda rng, x: rng.integers(-9, 9, x)),
            "out": Output((rows, 9), "i32"),
        }

    sweep = Sweep(unusual, lambda x: abs(x), arguments, axes={"rows": range(1, 24)})
    for _ in range(2):
        outcome = sweep.run(4 * 23, out=tmp_path)
        assert outcome and (outcome.engines, outcome.programs) == (["lockstep"], 2)


def test_sharing_changes_no_result():
    def unfused(x, slope, residual):
        return np.where(x > 0, x, x * slope).astype(np.float16) + residual.astype(np.float16)

    outcomes = [
        tails([3, 40], [7, 131], example_sweeps.fused.on(engine=engine), unfused).run(22) for engine in ("auto", "step")
    ]
    assert [x.engines for x in outcomes] == [["lockstep"], ["step"]] and outcomes[0].mismatches
    assert outcomes[0]._tally.to_json() == outcomes[1]._tally.to_json()


def test_register_loops_share_their_code():
    def softmax(x):
        powers = np.exp(x.astype(np.float64))
        return powers / powers.sum(1, keepdims=True)

    def sweep(rows, columns):
        def arguments(rows, cols):
            return {"x": Input((rows, cols), "f32").normal(), "out": Output((rows, cols), "f32")}

        return Sweep(pypto_kernels.softmax, softmax, arguments, axes={"rows": rows, "cols": columns}, rtol=1e-5)

    assert sweep([3], [70]).run(4)
    outcome = sweep([1, 19], [5, 64, 200]).run(24)
    assert outcome and (outcome.engines, outcome.programs) == (["lockstep"], 0)


@pytest.mark.parametrize("dtype", ["f16", "f32", "i64"])
def test_each_case_has_its_own_scalars(dtype):
    @ptojax.kernel
    def shifted(x, shift, out):
        tile = Tile((4, 64), dtype, valid=x.shape)
        TLOAD(tile, x)
        ptojax.TADDS(tile, tile, shift)
        TSTORE(out, tile)

    def arguments(rows):
        return {"x": Input((rows, 9), dtype), "shift": Input((), dtype), "out": Output((rows, 9), dtype)}

    outcome = Sweep(shifted, lambda x, shift: x + shift, arguments, axes={"rows": [1, 4]}).run(42)
    assert outcome and outcome.engines == ["lockstep"]


def test_a_tensor_is_changed_in_place_beside_a_constant_one():
    @ptojax.kernel
    def accumulate(total, step):
        tile = Tile((2, 64), "f32", valid=step.shape)
        TLOAD(tile, step)
        TSTORE(total[1:], tile, atomic="add")

    step = np.arange(16, dtype=np.float32).reshape(2, 8)
    arguments = {"total": Input((3, 8), "f32").normal(), "step": step}
    outcome = Sweep(accumulate, lambda total: {"total": total + np.pad(step, ((1, 0), (0, 0)))}, arguments).run(9)
    assert outcome and outcome.engines == ["lockstep"]


def test_an_index_out_of_range_is_an_error_of_its_case_alone():
    @ptojax.kernel
    def lookup(table, index, out):
        values, places, found = (Tile((1, 8), dtype) for dtype in ("i32", "i32", "i32"))
        TLOAD(values, table)
        TLOAD(places, index)
        ptojax.TGATHER(found, values, places, Tile((1, 8), "i32"))
        TSTORE(out, found)

    drawn = {}

    def indices(rng, shape):
        index = rng.integers(8, size=shape) + 999 * (rng.random() < 0.2)
        return drawn.setdefault(index.tobytes(), index)

    arguments = {
        "table": Input((1, 8), "i32"),
        "index": Input((1, 8), "i32").drawn(indices),
        "out": Output((1, 8), "i32"),
    }
    sweep = Sweep(lookup, lambda table, index: table.take(index, mode="clip"), arguments)
    outcome = sweep.run(30, keep_going=True)
    assert (outcome.errors[0]["cases"], outcome.mismatches) == (sum(x.max() > 7 for x in drawn.values()), 0)
    with pytest.raises(PtoError, match=f"case {outcome.errors[0]['case']}"):
        sweep.run(30)


def test_many_units_add_up_as_few_do(monkeypatch):
    whole = tails([2, 9], [8]).run(40, chunk=4)
    monkeypatch.setattr(run, "_UNITS_PER_SUM", 3)
    assert tails([2, 9], [8]).run(40, chunk=4)._tally.to_json() == whole._tally.to_json()
