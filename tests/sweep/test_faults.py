"""Errors are counted against the cases that raise them, `skip` leaves combinations out, and `check` reads traces."""

import numpy as np
import pytest

import ptojax
from ptojax import TADDS, TLOAD, TSTORE, Input, Output, PtoError, Sweep, Tile
from ptojax.cli import main
from ptojax.sweep.base import checking
from ptojax.sweep.running import run
from support import planted
from support.sweeps import sweep_json

pytestmark = pytest.mark.usefixtures("cases_in_tmp_path")


@ptojax.kernel
def plus(x, out, number=1):
    tile = Tile((1, 64), x.dtype)
    TLOAD(tile, x)
    TADDS(tile, tile, number)
    TSTORE(out, tile)


def row(dtype="i32"):
    return {"x": Input((1, 64), dtype).uniform(0, 99), "out": Output((1, 64), dtype)}


def typed(**options):
    """a2a3 cannot add bytes."""
    return Sweep(plus, lambda x: x + 1, row, axes={"dtype": ["i8", "i32"]}, targets=["a2a3", "a5"], cases=20, **options)


def test_a_type_that_one_target_lacks_still_runs_on_the_other():
    outcome = typed().run(keep_going=True)
    (error,) = outcome.errors
    assert (outcome.cases, error["cases"], error["where"]) == (20, 10, {"dtype": ["i8"]}) and "a2a3" in error["message"]


@pytest.mark.parametrize("options", [{}, {"chunk": 7, "threads": 3}, {"chunk": 1}])
def test_only_the_cases_that_raise_are_errors(options):
    firsts = []

    def touchy(x):
        firsts.append(x.tobytes())
        return x + 1 + 0 // int(x[0, 0] % 5)

    outcome = Sweep(plus, touchy, row()).run(60, keep_going=True, **options)
    raising = sum(np.frombuffer(x, np.int32)[0] % 5 == 0 for x in set(firsts))
    (error,) = outcome.errors
    assert (error["cases"], outcome.cases) == (raising, 60 - raising) and "ZeroDivisionError" in error["message"]
    assert 0 < raising < 60 and Sweep(plus, touchy, row()).run(1, first=error["case"], keep_going=True).errors


@pytest.mark.parametrize("faulty", ["kernel", "arguments", "drawn"])
@pytest.mark.parametrize("bad", [0, 2])
def test_a_combination_that_cannot_be_made_is_an_error(faulty, bad, tmp_path):
    def part(name, n, given):
        return given if (name, n) != (faulty, bad) else 1 / 0

    def arguments(n):
        x = Input((1, 64), "i32").drawn(lambda rng, shape: part("drawn", n, np.zeros(shape, int)))
        return part("arguments", n, row() | {"x": x})

    sweep = Sweep(lambda n: part("kernel", n, plus), lambda x: x + 1, arguments, axes={"n": range(3)}, check=True)
    for cases in (12, 12, 15):
        outcome = sweep.run(cases, keep_going=True, out=tmp_path)
        assert (outcome.cases, [x["settings"] for x in outcome.errors]) == (cases * 2 // 3, [{"n": str(bad)}])


def test_a_sweep_in_which_every_case_raises_has_its_reports(capsys, tmp_path):
    (file := tmp_path / "bad.py").write_text(
        "from support.planted import declared\nbad = declared(axes={'rows': [28]})"
    )
    assert main(["sweep", str(file), "--check", "--out", str(tmp_path / "out")]) == 2
    printed = capsys.readouterr()
    assert "No mismatch" not in printed.out and "ptojax: error:" in printed.err and "rows=28" in printed.err
    assert "48 cases of 1 combination raised an error" in (tmp_path / "out/report.html").read_text()


def test_a_long_run_tells_of_its_first_error_once(monkeypatch, capsys):
    monkeypatch.setattr(run, "SAVE_SECONDS", 0)
    monkeypatch.setattr(run, "_PATIENT_SECONDS", 0)
    typed().run(keep_going=True, chunk=2)
    assert capsys.readouterr().err.count("goes on after an error in case 0") == 1


def test_a_stored_error_is_tried_again(tmp_path, monkeypatch, capsys):
    """A later ptojax, or a mended machine, may not meet it."""

    def unsupported(*_):
        raise PtoError("not yet")

    sweep = Sweep(plus, lambda x: x + 1, row())
    with monkeypatch.context() as patch:
        patch.setattr("ptojax.sweep.declaring.variant.count", unsupported)
        assert sweep.run(4, keep_going=True, out=tmp_path).errors
        with pytest.raises(PtoError, match="not yet"):
            sweep.run(4, out=tmp_path)
    assert sweep.run(4, keep_going=True, out=tmp_path) and "no longer raises" in capsys.readouterr().err


def test_skip_leaves_out_a_combination_and_its_cases_go_to_the_others():
    outcome = planted.declared(skip=lambda rows: rows != 8 and rows != 16).run(10)
    assert (bool(outcome), outcome.skipped, outcome.elements) == (True, 4, 5 * (8 + 16) * 64)
    assert "Skipped 4 of 6 combinations." in str(outcome) and "Skipped 4 of 6" in outcome._repr_html_()


def test_skip_leaves_out_one_target():
    outcome = typed(skip=lambda dtype, target: (dtype, target) == ("i8", "a2a3")).run()
    assert outcome and outcome.cases == 20 and "Skipped 1 of 2 combinations, 1 on only some" in str(outcome)
    with pytest.raises(PtoError, match="a2a3"):
        typed(skip=lambda dtype, target: (dtype, target) == ("i8", "a5")).run()


def test_a_sweep_that_skips_the_chosen_target_is_left_out_unless_it_is_the_only_one(capsys, tmp_path):
    lines = ["from support.planted import declared", "both = declared(axes={'rows': [16]}, targets='a5')"]
    lines += ["old = declared(axes={'rows': [16]}, targets='a2a3', skip=lambda target: target == 'a5')"]
    (file := tmp_path / "two.py").write_text("\n".join(lines))
    status, report = sweep_json(capsys, file, "--target", "a5")
    assert (status, [x["name"] for x in report["sweeps"]]) == (0, ["both"])
    assert main(["sweep", f"{file}:old", "--target", "a5"]) == 2 and "skips every" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("declared", "options", "message"),
    [
        ({"skip": lambda: True}, {}, "skips every combination"),
        ({"skip": lambda dtpye: True}, {}, "skip takes 'dtpye'"),
        ({"skip": lambda dtype: 1 / 0}, {"keep_going": True}, "ZeroDivisionError.*dtype=i8"),
        ({"skip": ["i8"]}, {}, "skip must be a function"),
        ({"check": "yes"}, {}, "check must be True or False"),
        ({}, {"keep_going": "no"}, "keep_going must be True or False"),
        ({}, {"fresh": True}, "needs out="),
    ],
)
def test_bad_options(declared, options, message):
    with pytest.raises(PtoError, match=message):
        typed(**declared).run(**options)


@pytest.fixture
def traces_checked(monkeypatch):
    seen, findings = [], checking.findings
    monkeypatch.setattr(checking, "findings", lambda trace: seen.append(trace) or findings(trace))
    return seen


def test_each_distinct_trace_is_checked_once(traces_checked):
    def arguments(rows, unused):
        return planted.arguments(rows)

    axes = {"rows": [8, 16], "unused": range(5)}
    outcome = Sweep(planted.in_python, planted.reference, arguments, axes=axes).run(200, check=True, threads=1)
    assert len(traces_checked) == 2 and [(x["cases"], x["combinations"]) for x in outcome.findings] == [(100, 5)]


def test_a_kernel_that_steers_by_its_data_is_checked_on_every_path(traces_checked):
    @ptojax.kernel
    def steered(x, out):
        tile = Tile((1, 64), "i32")
        ptojax.TASSIGN(tile, 0)
        TLOAD(tile, x)
        if x.get_value(0, 0) >= 10:
            ptojax.pipe_barrier("PIPE_ALL")
        TSTORE(out, tile)

    firsts = {}
    sweep = Sweep(steered, lambda x: firsts.setdefault(x.tobytes(), x), row())
    outcome = sweep.run(60, check=True, threads=1)
    (race,) = outcome.findings
    assert race["cases"] == sum(x[0, 0] < 10 for x in firsts.values()) > 0 and len(traces_checked) == 2
    assert outcome.engines == ["step"] and not sweep.run(1, first=race["case"], check=True)


def test_a_trace_that_cannot_be_checked_is_an_error(monkeypatch):
    def refusing(trace):
        raise PtoError("too much to check")

    monkeypatch.setattr(checking, "findings", refusing)
    sweep = Sweep(plus, lambda x: x + 1, row(), check=True)
    assert [x["message"] for x in sweep.run(2, keep_going=True).errors] == ["too much to check"]
    with pytest.raises(PtoError, match="too much to check"):
        sweep.run(2)


def test_a_warning_is_shown_and_passes():
    @ptojax.kernel
    def left_set(x, out):
        plus._function(x, out)
        ptojax.set_flag("PIPE_V", "PIPE_MTE3", 0)

    outcome = Sweep(left_set, lambda x: x + 1, row(), check=True).run(2)
    assert outcome and "check found 1 warning" in str(outcome)


def test_a_built_in_sweep_is_checked_too(capsys):
    status, report = sweep_json(capsys, "tprelu-f16-2048x16", "--target", "a2a3", "--cases", "1", "--check")
    assert status == 0 and [(x["kind"], x["severity"]) for x in report["sweeps"][0]["findings"]] == [
        ("capacity", "warning")
    ]
