"""However a sweep is cut up, stopped or shared out, it ends with the same result."""

import errno
import json
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from ptojax import PtoError, Sweep
from ptojax.cli import main
from ptojax.sweep.running import cluster, run
from support import planted
from support import sweeps as sweep_support
from support.sweeps import arguments, by_maximum, interrupted_after, prelu_plus_one, right, sweep_json

FAILING = f"{sweep_support.__file__}:failing"
TESTS = str(Path(__file__).parents[1])


def sweep_into(folder, *words):
    return main(["sweep", FAILING, "--out", *map(str, [folder, *words])])


def tally_in(folder):
    return json.loads((folder / "record.json").read_text())["sweeps"][0]["tally"]


def result_in(folder):
    return tally_in(folder), (folder / "cases/failing.case").read_bytes()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert sweep_into(folder, "--chunk", 4) == 1
    assert tally_in(folder)["cases"] == 144 > tally_in(folder)["failed_cases"] > 0
    return result_in(folder)


@contextmanager
def process(*words, **variables):
    paths = os.pathsep.join(filter(None, [TESTS, os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths} | {name: str(value) for name, value in variables.items()}
    child = subprocess.Popen([sys.executable, *map(str, words)], env=environment)
    try:
        yield child
    finally:
        child.kill()
        child.wait()


def wait_for(condition, *children):
    for _ in range(12_000):
        if condition():
            return
        assert all(child.poll() is None for child in children)
        time.sleep(0.05)
    pytest.fail("it never happened")


def test_chunks_and_threads_change_nothing(unbroken, tmp_path):
    assert sweep_into(tmp_path, "--chunk", 5, "--threads", 3) == 1 and result_in(tmp_path) == unbroken


def test_chunks_change_nothing_in_a_built_in_sweep(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("ptojax.sweep.builtin.reference.prelu", lambda x, slope: x)
    for chunk in (3, 7):
        sweep_json(
            capsys,
            "tprelu-f16-64x64",
            "--target",
            "cpu_sim",
            "--cases",
            7,
            "--chunk",
            chunk,
            "--out",
            tmp_path / str(chunk),
        )
    assert tally_in(tmp_path / "3") == tally_in(tmp_path / "7") and tally_in(tmp_path / "3")["failed_cases"] == 7


def test_a_run_on_three_devices_is_killed_and_resumed_on_one(unbroken, tmp_path, cases_run, capsys):
    out = tmp_path / "out"
    code = "import ptojax.cli, ptojax.sweep.running.run as run; run.SAVE_SECONDS = 0; ptojax.cli.main()"
    words = ["-c", code, "sweep", FAILING, "--out", out, "--chunk", 4, "--threads", 3]
    # Three threads run at most 28 cases ahead of the record, so 12 are saved whichever of them meets the gate.
    with process(*words, GATE=tmp_path, GATE_AT=80, JAX_NUM_CPU_DEVICES=3) as child:
        wait_for(lambda: any(tmp_path.glob("*.waiting")) and tally_in(out)["cases"] >= 12, child)
        assert sweep_into(out) == 2 and "another sweep is writing" in capsys.readouterr().err
    done = tally_in(out)["cases"]
    assert sweep_into(out, "--chunk", 4) == 1 and result_in(out) == unbroken
    assert len(cases_run) == 144 - done


def planted_into(folder, *words):
    return ["sweep", planted.__file__, "--check", "--chunk", "4", "--out", *map(str, [folder, *words])]


def planted_results(folder):
    """In all four languages. Only times and the count of programs may differ from run to run."""
    tallies = [x["tally"] for x in json.loads((folder / "record.json").read_text())["sweeps"]]
    report = re.sub(r'time=".*?"|\d+ compiled programs?', "", (folder / "junit.xml").read_text())
    assert report.count("<error") == 4 and "race error" in report
    return tallies, report.replace(str(folder), ""), {x.name: x.read_bytes() for x in folder.rglob("*.case")}


@pytest.fixture(scope="module")
def planted_unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    assert main(planted_into(folder, "--threads", 1)) == 2
    return planted_results(folder)


def test_groups_errors_and_findings_survive_a_kill(planted_unbroken, tmp_path, cases_run):
    out = tmp_path / "out"
    code = "import ptojax.cli, ptojax.sweep.running.run as run; run.SAVE_SECONDS = 0; ptojax.cli.main()"
    # The fingerprints call the reference 24 times, so this is near the end of the first sweep's cases.
    with process("-c", code, *planted_into(out, "--threads", 1), GATE=tmp_path, GATE_AT=62) as child:
        wait_for(lambda: any(tmp_path.glob("*.waiting")) and tally_in(out)["errors"], child)
    assert 0 < tally_in(out)["cases"] < 40
    assert main(planted_into(out, "--threads", 3)) == 2 and planted_results(out) == planted_unbroken
    assert len(cases_run) < 4 * 48


def test_ctrl_c_keeps_what_was_done(unbroken, tmp_path, cases_run):
    with interrupted_after(7):
        assert sweep_into(tmp_path, "--chunk", 4) == 130
    assert tally_in(tmp_path)["cases"] == 28 and not (tmp_path / "junit.xml").exists()
    cases_run.clear()
    assert sweep_into(tmp_path, "--chunk", 4) == 1 and result_in(tmp_path) == unbroken and len(cases_run) == 144 - 28


@pytest.mark.parametrize("writes", [3, 40])
def test_a_full_disk_loses_nothing(unbroken, tmp_path, monkeypatch, capsys, writes):
    """The first fills it while the cases run, and the second while the failing case is saved."""
    room = iter(range(writes))

    def filling(descriptor):
        if next(room, None) is None:
            os.ftruncate(descriptor, 5)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        patch.setattr(run, "SAVE_SECONDS", 0)
        assert sweep_into(tmp_path, "--chunk", 4) == 2 and "No space left on device" in capsys.readouterr().err
    assert tally_in(tmp_path)["cases"] == min(4 * (writes - 1), 144) and not list(tmp_path.rglob("*.draft"))
    assert sweep_into(tmp_path, "--chunk", 4) == 1 and result_in(tmp_path) == unbroken


def scaled(factor):
    return lambda x, slope: prelu_plus_one(x, slope) * factor


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"name": "other"}, {}, r"another sweep \(mine\)"),
        ({"targets": "a2a3"}, {}, "other targets"),
        ({}, {"seed": 1}, "another seed"),
        ({}, {"cases": 1}, r"other cases \(0 to 1\)"),
        ({}, {"cases": 3, "first": 1}, r"other cases \(0 to 1\)"),
        ({"kernel": by_maximum}, {"cases": 3}, "before the kernel"),
        ({"kernel": by_maximum}, {}, "before the kernel"),
        ({"kernel": right.on(subnormals="flush")}, {}, "before the kernel"),
        ({"reference": scaled(3)}, {}, "before the kernel, its reference"),
        ({"arguments": arguments(16, 63) | {"cols": 63}}, {}, "or its inputs changed"),
        ({"ulps": 1}, {}, "changed"),
    ],
)
def test_a_folder_from_another_run_is_refused_and_left_alone(tmp_path, changes, options, message):
    def sweep(**changes):
        return Sweep(**{"kernel": right, "reference": scaled(1), "arguments": arguments(), "name": "mine"} | changes)

    assert sweep().run(2, out=tmp_path) and sweep().run(2, out=tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(PtoError, match=message):
        sweep(**changes).run(**{"cases": 2} | options, out=tmp_path)
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("file", "edit", "message"),
    [
        ("record.json", lambda text: text[:-9], "cannot be read"),
        ("record.json", lambda text: "[]", "cannot be read"),
        ("record.json", lambda text: text.replace('"mismatches": 0', '"mismatches": 1'), "checksum"),
        ("record.json", lambda text: text.replace('"version": 3', '"version": 4'), "reads versions 1 to 3"),
        ("junit.xml", None, "already holds junit.xml and report.html but no record.json"),
    ],
)
def test_a_damaged_or_foreign_folder_is_refused(tmp_path, file, edit, message):
    sweep_support.passing.run(1, out=tmp_path)
    record = tmp_path / "record.json"
    record.write_text(edit(record.read_text())) if edit else record.unlink()
    with pytest.raises(PtoError, match=message):
        sweep_support.passing.run(1, out=tmp_path)


def test_a_worker_is_killed_in_the_middle_of_a_run(unbroken, planted_unbroken, tmp_path, cases_run):
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        pool, known = stack.enter_context(ThreadPoolExecutor(1)), tmp_path / "scheduler.json"
        scheduler = stack.enter_context(
            process("-m", "distributed.cli.dask_scheduler", *local, "--port", 0, "--scheduler-file", known)
        )
        wait_for(lambda: known.exists() and known.read_text().rstrip().endswith("}"), scheduler)
        address = json.loads(known.read_text())["address"]
        words = [
            "-m",
            "distributed.cli.dask_worker",
            address,
            *local,
            "--no-nanny",
            "--nthreads",
            1,
            "--local-directory",
            tmp_path,
        ]
        workers = [stack.enter_context(process(*words, GATE=tmp_path, GATE_AT=40)) for _ in range(2)]

        status = pool.submit(sweep_into, tmp_path / "out", "--chunk", 4, "--scheduler", address)
        wait_for(lambda: len(list(tmp_path.glob("*.waiting"))) == 2 or status.done(), scheduler, *workers)
        assert not status.done()
        workers[0].kill()
        (tmp_path / "open").touch()
        assert status.result() == 1 and result_in(tmp_path / "out") == unbroken and not cases_run

        assert main(planted_into(tmp_path / "planted", "--scheduler", address)) == 2 and not cases_run
        assert planted_results(tmp_path / "planted") == planted_unbroken
        with pytest.raises(PtoError, match=r"outside its tensor.*rows=28"):
            planted.python.run(scheduler=address)

        with pytest.raises(PtoError, match="declare it at the top level"):
            Sweep(right, prelu_plus_one, arguments()).run(1, scheduler=address)
        with (
            pytest.raises(PtoError, match=r"its copy of the sweep.* is not the same"),
            pytest.MonkeyPatch.context() as patch,
        ):
            patch.setattr(sweep_support.passing, "_kernel", by_maximum)
            sweep_support.passing.run(1, scheduler=address)


def test_a_scheduler_that_does_not_answer_is_bad_input(capsys, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert main(["sweep", FAILING, "--scheduler", f"127.0.0.1:{closed.getsockname()[1]}"]) == 2
    assert "cannot reach a Dask scheduler" in capsys.readouterr().err
