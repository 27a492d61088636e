"""`ptojax advise` and `ptojax exec --advise`, and the example in the manual."""

import json
import linecache
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ptojax as api
from ptojax.cli import main
from ptojax.review import advice as review
from support.advice import IN_ASSEMBLY

PAGE = (Path(__file__).parents[2] / "docs/advice.md").read_text(encoding="utf-8")
((CODE, COMMAND, SHOWN),) = re.findall(r"```py\n(.*?)```\n```console\n\$ ptojax (.*?)\n(.*?)```", PAGE, re.DOTALL)
X = np.linspace(-1, 1, 128 * 64, dtype=np.float32)
LOOPING = """\
from ptojax import *

@kernel
def k(x, n, scale=1.0):
    a = Tile((8, 64), "f32")
    TASSIGN(a, 0)
    TLOAD(a, x)
    for _ in range(n):
        set_flag(PIPE_MTE2, PIPE_V, 0)
        wait_flag(PIPE_MTE2, PIPE_V, 0)
        TEXP(a, a)
    set_flag(PIPE_MTE2, PIPE_V, 1)
    wait_flag(PIPE_MTE2, PIPE_V, 1)
    TMULS(a, a, scale)
    pipe_barrier(PIPE_MTE1)
"""


@pytest.fixture
def ptojax(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(command, **files):
        for name, text in files.items():
            Path(name.replace("_", ".")).write_bytes(text if isinstance(text, bytes) else text.encode())
        linecache.clearcache()
        return main(shlex.split(command)), *capsys.readouterr()

    return run


def test_the_manual_shows_what_is_printed(ptojax):
    status, printed, _ = ptojax(COMMAND, k_py=f"from ptojax import *\n{CODE}")
    assert status == 0 and printed.split() == SHOWN.split()


def test_further_launches_and_json(ptojax):
    def lines(more):
        report = json.loads(ptojax(f"advise k.py x=8x64xf32 n=4 --json --chip 950PR {more}", k_py=LOOPING)[1])
        assert (report["version"], report["kernel"]) == (1, "k") and report["cycles"] >= report["cycles_after"]
        return sorted(x["lines"] for x in report["advice"]), report["basis"].partition(". ")[0]

    assert lines("") == ([[12, 13], [15]], "This rests on 1 launch on 1 core, priced for 950PR")
    assert lines("--also 'n=0 cores=2'") == ([[15]], "This rests on 2 launches on up to 2 cores, priced for 950PR")


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("gbk", "\r"), ("utf-16", "\r\n")]
)
def test_writing_keeps_the_text_and_gives_a_clean_kernel(ptojax, encoding, end):
    text = IN_ASSEMBLY.replace("<PIPE_MTE1>", "<PIPE_MTE1>  // 同步").replace(
        "pto.tabs ins(%a : !tile) ", "pto.tabs ins(%a : !tile)\n\t"
    )
    given = text.rstrip().replace("\n", end).encode(encoding)
    status, printed, _ = ptojax("advise k.pto --write new.pto", k_pto=given)
    written = Path("new.pto").read_bytes()
    assert status == 0 and "Wrote new.pto" in printed and Path("k.pto").read_bytes() == given
    assert written.startswith(given[:200]) and "PIPE_ALL" not in (new := written.decode(encoding))

    def others(lines):
        return [x for x in lines if not re.search("_flag|barrier|同步", x)]

    assert others(new.split(end)) == others(text.rstrip().split("\n")) and f"{end}    // 同步{end}" in new
    kernel = api.load("new.pto")
    assert not kernel.check(X, X) and (kernel(X, X)["out"] == np.abs(X)).all()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("advise k.pto --write k.pto", "already uses that file"),
        ("advise k.pto --write ./missing/new.pto", "its folder does not exist"),
        ("advise k.py x=8x64xf32 n=1 --write new.pto", "amends only .pto files"),
        ("advise k.pto --also cores=two", "cores must be a whole number"),
        ("advise k.pto --target cpu_sim", "cpu_sim"),
    ],
)
def test_refusals_write_nothing(ptojax, command, message):
    status, _, complaint = ptojax(command, k_pto=IN_ASSEMBLY, k_py=LOOPING)
    assert status == 2 and message in complaint
    assert Path("k.pto").read_text() == IN_ASSEMBLY and not Path("new.pto").exists()


def test_a_script_has_its_launches_taken_together(tmp_path):
    launches = """
import jax, numpy as np
x = np.ones((8, 64), np.float32)
k(x, 4, 2.0), k(x, 4, 3.0), k.on("cpu_sim")(x, 1)
jax.jit(lambda scale: k(x, 0, scale))(2.0)
"""
    (tmp_path / "k.py").write_text(LOOPING + launches)
    command = [sys.executable, "-m", "ptojax", "exec", "--advise", "--json", "found.json", "k.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "k.py:15: remove" in done.stderr and "k.py:12" not in done.stderr and "rests on 2 launches" in done.stderr
    found = json.loads((tmp_path / "found.json").read_text())["advice"]
    assert [x["lines"] for x in found["kernels"][0]["advice"]] == [[15]] and "cpu_sim" in found["remarks"][0]


def test_the_lines_of_a_launch_that_was_left_out_stay(tmp_path, monkeypatch):
    (file := tmp_path / "k.py").write_text(LOOPING)
    exec(compile(LOOPING, str(file), "exec"), names := {"__name__": "mine"})
    traces = [names["k"].trace(X[:512].reshape(8, 64), trips) for trips in (4, 0)]
    monkeypatch.setattr(review, "MOST_KEPT", len(traces[0].instrs))
    adviser = review.Adviser()
    for trace in traces:
        adviser.add(trace)
    text = "\n".join(adviser.lines())
    assert "was left out" in text and "k.py:12" not in text


def test_launches_that_differ_only_in_their_kind_of_core_both_count(tmp_path):
    (file := tmp_path / "k.py").write_text(LOOPING)
    exec(compile(LOOPING, str(file), "exec"), names := {"__name__": "mine"})
    trace, adviser = names["k"].trace(X[:512].reshape(8, 64), 4), review.Adviser()
    for each in (trace, trace, replace(trace, core_kind="vector")):
        adviser.add(each)
    assert "rests on 2 launches" in "\n".join(adviser.lines())
