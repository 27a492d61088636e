"""The sweeps: their reference, their inputs, and that they catch faults."""

import json
import shlex
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import support
from ptojax.cli import main
from ptojax.isa.tile.arithmetic import TPRELU
from ptojax.isa.tile.compare import TSEL
from ptojax.isa.vf.ops import arithmetic, logic, shuffles
from ptojax.numerics import elements
from ptojax.sweep import reference, run
from ptojax.sweep.suite import DEFAULT_SUITE, SWEEPS
from ptojax_lowering import a2a3, a5, int64
from support import assert_same_bits, bits, pairs


def sweep_json(capsys, *words):
    status = main(["sweep", *words, "--json"])
    return status, json.loads(capsys.readouterr().out)


def inputs_of(name, seed, cases):
    return jax.vmap(SWEEPS[name].inputs, (None, 0))(jnp.uint32(seed), jnp.asarray(cases, jnp.uint32))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_float_reference_equals_numpy(dtype):
    a, b = pairs(dtype, 1_000_000)
    near = (bits(a) + np.random.default_rng(1).integers(0, 4, a.shape, bits(a).dtype)).view(dtype)
    for second in (b, near):
        assert_same_bits(jax.jit(reference.prelu)(bits(a), bits(second)), bits(support.prelu(a, second)))
        distance = support.one_nan(abs(a - second))
        assert_same_bits(jax.jit(reference.float_distance)(bits(a), bits(second)), bits(distance))


def test_the_int64_reference_equals_numpy():
    a, b = pairs(np.int64, 10_000)
    words = [tuple(x.view(np.uint32).reshape(-1, 2).T) for x in (a, b)]
    assert_same_bits(np.stack(jax.jit(reference.int64_distance)(*words), axis=-1).view(np.int64)[:, 0], abs(a - b))


@pytest.mark.parametrize(("name", "dtype"), [("tprelu-f16-64x64", np.float16), ("tprelu-f32-64x64", np.float32)])
def test_one_case_holds_every_kind_of_edge(name, dtype):
    info = np.finfo(dtype)
    edges = np.array([0, info.smallest_subnormal, info.smallest_normal, 1, info.max, np.inf], dtype)
    for (words,) in inputs_of(name, 0, [0]).values():
        assert np.isin(bits(np.concatenate([edges, -edges])), words).all()
        assert 0 < np.isnan(np.asarray(words).view(dtype)).mean() < 0.1
        assert len(np.unique(words)) > 2000


def test_int64_cases_hold_limits_borrows_and_mixed_masks():
    inputs = inputs_of("abs_sub-i64", 0, [0])
    a, b = (np.stack(inputs[name], axis=-1).view(np.int64) for name in "ab")
    assert np.isin([0, -1, 2**63 - 1, -(2**63), 2**32 - 1, 2**31], a).all()
    assert 0.2 < (a % 2**32 < b % 2**32).mean() < 0.8
    assert 0.4 < reference.active_lanes(inputs["mask"][0], 32).mean() < 0.6


def test_inputs_depend_on_seed_case_and_operand_but_not_on_the_chunk():
    name = "tprelu-f32-64x64"
    first, moved, reseeded = inputs_of(name, 1, [5, 6]), inputs_of(name, 1, [4, 9, 5]), inputs_of(name, 2, [5])
    x = first["x"][0]
    assert (x[0] == moved["x"][0][2]).all()
    for other in (x[1], first["slope"][0][0], reseeded["x"][0][0]):
        assert (x[0] == other).mean() < 0.02


def test_the_exhaustive_sweep_counts_through_every_pair():
    sweep, cases = SWEEPS["tprelu-f16-exhaustive"], [0, 1, 77_777, 2**18 - 1]
    inputs = inputs_of(sweep.name, 0, cases)
    numbers = np.asarray(inputs["slope"][0], np.int64) * 2**16 + np.asarray(inputs["x"][0])
    assert (numbers[:, 0] == np.array(cases)[:, None] * sweep.lanes + np.arange(sweep.lanes)).all()
    assert sweep.cases * sweep.lanes == 2**32
    assert sweep not in DEFAULT_SUITE


@pytest.mark.parametrize("name", SWEEPS)
def test_no_mismatch(capsys, name):
    status, report = sweep_json(capsys, name, "--cases", "70", "--first", "190000", "--seed", "3")
    assert (status, report["cases"], report["mismatches"]) == (0, 70, 0)
    assert report["elements"] == 70 * SWEEPS[name].lanes
    assert report["seconds"] > 0 and report["compile_seconds"] > 0


def drop_the_borrow(monkeypatch):
    def forgetful(vf, subtracts, a, b, *masks):
        return arithmetic.carry_chain(vf, subtracts, a, b, masks[-1])

    monkeypatch.setattr(int64, "carry_chain", forgetful)


def swap_the_word_select(monkeypatch):
    monkeypatch.setattr(int64, "select", lambda vf, a, b, mask: logic.select(vf, b, a, mask))


def swap_the_tile_select(monkeypatch):
    def swapped(*given):
        return [(op, o._replace(src0=o.src1, src1=o.src0) if op is TSEL else o) for op, o in a2a3.prelu(*given)]

    monkeypatch.setitem(a2a3.LOWERINGS, TPRELU, swapped)


def flush_in_the_register_loop(monkeypatch):
    def flushing(x, slope, flush):
        return elements.prelu(x, slope, flush=True)

    def body(vf, x, slope, mask):
        return arithmetic.lanewise(vf, "v", flushing, [x, slope], mask)

    monkeypatch.setitem(a5.LOWERINGS, TPRELU, partial(a5.register_loop, TPRELU, body))


def skip_the_last_register(monkeypatch):
    monkeypatch.setattr(a5, "ceil_div", lambda a, b: a // b)


@pytest.mark.parametrize(
    ("plant", "name", "culprit"),
    [
        (drop_the_borrow, "abs_sub-i64", "a5 lowered"),
        (swap_the_word_select, "abs_sub-i64", "a5 lowered"),
        (swap_the_tile_select, "tprelu-f16-64x63", "a2a3 lowered"),
        (flush_in_the_register_loop, "tprelu-f32-64x64", "a5 lowered"),
        (skip_the_last_register, "tprelu-f32-63x63", "a5 lowered"),
    ],
)
def test_a_planted_fault_is_caught_and_reproduced(monkeypatch, capsys, plant, name, culprit):
    plant(monkeypatch)
    status, report = sweep_json(capsys, name, "--cases", "3", "--first", "11", "--seed", "5")
    found = report["sweeps"][0]["first_mismatch"]
    assert status == 1 and report["mismatches"] > 0
    assert [reading for reading, result in found["results"].items() if result != found["reference"]] == [culprit]

    dtype = {"f16": np.float16, "f32": np.float32, "i64": np.int64}[name.split("-")[1]]
    given = {key: np.array(int(text, 16), bits(dtype(0)).dtype).view(dtype) for key, text in found["inputs"].items()}
    want = abs(given["a"] - given["b"]) * given["mask"] if "a" in given else support.prelu(**given)
    assert int(found["reference"], 16) == bits(want)

    assert main(shlex.split(found["reproduce"])[1:]) == 1
    text = capsys.readouterr().out
    assert f"case {found['case']}, lane {found['lane']}" in text
    assert f"{found['results'][culprit]}  <- differs" in text
    assert all(value in text for value in (*found["inputs"].values(), found["reference"], found["reproduce"]))


def test_the_full_sweep_catches_the_wrong_lane(monkeypatch, capsys):
    fill = shuffles._fill
    monkeypatch.setattr(shuffles, "_fill", lambda *given, lane, **rest: fill(*given, lane=lane and -2, **rest))
    status, report = sweep_json(capsys, "full-u64", "--cases", "2")
    found = report["sweeps"][0]["first_mismatch"]
    assert (status, found["lane"][0], found["inputs"]["highest"]) == (1, 1, found["reference"])


def test_counts_do_not_depend_on_the_chunk_size(monkeypatch):
    drop_the_borrow(monkeypatch)
    counts = []
    for cases_per_chunk in (3, 100):
        monkeypatch.setattr(run, "CHUNK_LANES", cases_per_chunk * SWEEPS["abs_sub-i64"].lanes)
        reported = []
        counts.append(run.run_sweep(SWEEPS["abs_sub-i64"], range(20), 0, reported.append).mismatches)
        assert sum(reported) == 20
    assert counts[0] == counts[1] > 0
