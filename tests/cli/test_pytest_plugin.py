"""One test run that gives values, findings and time. Each run is a process of its own."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

KERNELS = """\
import pypto_pro.language as pl
Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]

@pl.jit
def copy(x: Rows, out: Rows, spare: Rows):
    tiles = pl.make_tile_group(type=pl.TileType([4, 64], pl.DT_FP32), addrs=0, mutex_ids=[0, 1])
    for top in pl.range(0, out.shape[0], 4):
        pl.load(tiles[0], x, [top, 0])
        pl.store(out, tiles[0], [top, 0])
    pl.store(spare, tiles[1], [0, 0])

@pl.jit
def racy(x: Rows, out: Rows):
    staging = pl.make_tile(pl.TileType([4, 64], pl.DT_FP32), addr=0)
    pl.load(staging, x, [0, 0])
    pl.store(out, staging, [0, 0])

@pl.jit
def known(x: Rows, out: Rows):
    staging = pl.make_tile(pl.TileType([4, 64], pl.DT_FP32), addr=0)
    pl.load(staging, x, [0, 0])  # ptojax: ignore[race]
    pl.store(out, staging, [0, 0])
"""
TESTS = """\
import numpy as np, pytest
from mine import copy, known, racy

def ones(rows=4):
    return np.ones((rows, 64), np.float32)

@pytest.mark.parametrize("rows", [4, 64])
def test_clean(rows):
    assert copy(ones(rows), 0 * ones(rows), ones())["out"].all()

@pytest.mark.parametrize("again", range(2))
def test_racy(again):
    assert racy(ones(), 0 * ones())["out"].all()

def test_racy_and_wrong():
    assert not racy(ones(), ones())["out"].any()

@pytest.fixture
def prepared():
    return racy(ones(), ones())

def test_racy_fixture(prepared):
    pass

def test_accepted():
    known(ones(), ones())

def test_refused():
    with pytest.raises(Exception, match="outside its tensor"):
        racy(ones(1), ones(1)[:0])

def test_outside():
    copy(ones(5), ones(8), ones())
"""
PLUGIN = "-m", "pytest", "-q", "-p", "ptojax.pytest_plugin"


@pytest.fixture
def python(tmp_path, tmp_path_factory):
    (tmp_path / "mine.py").write_text(KERNELS)
    (tmp_path / "test_mine.py").write_text(TESTS)
    cache = tmp_path_factory.getbasetemp() / "plugin-cache"
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return lambda *words, typed="": subprocess.run(
        [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True, input=typed
    )


@pytest.mark.parametrize(
    "command",
    [
        "-m ptojax exec --check --cost --chip 950 --json all.json --perfetto time.json -m pytest -p xdist -n 2",
        f"{' '.join(PLUGIN)} --ptojax-check --ptojax-json=all.json --ptojax-perfetto=time.json",
    ],
    ids=["exec with xdist", "plugin"],
)
def test_an_error_fails_its_test_and_the_run_ends_with_findings_and_costs(python, tmp_path, command):
    done = python(*command.split(), "--junitxml=junit.xml")
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    bad = {case.get("name"): (x.tag, x.text) for case in cases for x in case if x.tag in ("failure", "error")}
    assert done.returncode == 1 and "outside its tensor" in (outside := bad.pop("test_outside")[1])
    assert "mine.py:8: PtoError" in outside and "ptojax/" not in outside
    assert {name: tag for name, (tag, _) in bad.items()} == {
        **dict.fromkeys(["test_racy[0]", "test_racy[1]", "test_racy_and_wrong"], "failure"),
        "test_racy_fixture": "error",
    }
    assert all("race error" in text and "(tile staging)" in text for _, text in bad.values())

    printed = done.stdout + done.stderr
    assert printed.count("Checked 7 launches: 1 error and 1 warning (1 more accepted)") == 1
    assert " and 3 other tests\nuninitialized warning: 1 store of unwritten tiles" in printed
    report = json.loads((tmp_path / "all.json").read_text())
    assert [(x["kind"], len(x["tests"])) for x in report["check"]["findings"]] == [("race", 4), ("uninitialized", 2)]
    kernels = {x["kernel"]: x for x in report["cost"]["kernels"]}
    assert {name: x["launches"] for name, x in kernels.items()} == {"copy": 2, "racy": 4, "known": 1}
    longest = kernels["copy"]["longest"]
    assert longest["test"].endswith("[64]") and longest["traffic"] == {"x": 16384, "out": 16384, "spare": 1024}
    (row,) = (line.split() for line in printed.splitlines() if line.startswith("copy "))
    assert row[1] == "950" and f"{longest['cycles']:,.0f}" in row

    events = [x for x in json.loads((tmp_path / "time.json").read_text())["traceEvents"] if x["ph"] == "X"]
    assert sum(x["pid"] == 0 for x in events) == 7 and sum(x["name"] == "TLOAD" for x in events) == 16 + 1 + 1
    assert max(x["ts"] + x["dur"] for x in events) == pytest.approx(
        sum(x["time_us"] for x in kernels.values()), abs=0.01
    )


def test_it_does_nothing_unless_asked(python, tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import importlib.util, sys\n"
        "def test(): assert 'jax' not in sys.modules and importlib.util.find_spec('pypto_pro') is None\n"
    )
    done = python(*PLUGIN, "test_other.py")
    assert done.returncode == 0 and "ptojax" not in done.stdout


def test_the_machines_flags_reach_the_tests_and_pdb_stops_in_the_kernel(python):
    typed = "p 'at', top, tiles[0].sum()\nc\n"
    done = python(*PLUGIN, "--ptojax", "--pdb", "-k", "outside or (test_racy and not wrong)", typed=typed)
    assert "('at', 4, np.float32(256.0))" in done.stdout and "1 failed, 3 passed" in done.stdout
    done = python(*PLUGIN, "--ptojax-allow-overread", "--ptojax-unwritten=zeros", "-k", "outside")
    assert done.returncode == 0


def test_a_script_is_checked_and_priced_in_any_language_and_can_be_debugged(python, tmp_path):
    (tmp_path / "script.py").write_text(
        "import jax, numpy as np, ptojax, mine\n"
        "x = np.ones((4, 64), np.float32)\n"
        "assembly = ptojax.parse(str(mine.racy.trace(x, x)))\n"
        "jax.jit(assembly)(x, x)\n"
        "assembly.on('cpu_sim')(x, x)\n"
        "mine.copy(x, np.ones((8, 64), np.float32), x.copy())\n"
    )
    done = python("-m", "ptojax", "exec", "--check", "--cost", "--pdb", "script.py", typed="p 'at', top\nc\n")
    assert done.returncode == 2 and "('at', 4)" in done.stdout and "Checked 3 launches" in done.stderr
    assert "\nracy " in done.stderr and "racy has no cost in 1 of its launches: cpu_sim is no chip" in done.stderr


def test_bad_flags_are_refused_before_any_test(python):
    done = python(*PLUGIN, "--ptojax-cost", "--ptojax-json=absent/all.json")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR and "its folder does not exist" in done.stderr
    done = python("-m", "ptojax", "exec", "--cost", "--json", "mine.py", "mine.py")
    assert done.returncode == 2 and "already uses that file" in done.stderr
