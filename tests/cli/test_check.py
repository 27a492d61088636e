"""`ptojax check`, and the examples of its page in the manual."""

import json
import linecache
import re
import shlex
import sys
from pathlib import Path
from typing import get_args

import pytest

from ptojax.cli import main
from ptojax.errors import Kind

PAGE = (Path(__file__).parents[2] / "docs/check.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```py\n(.*?)```\n```console\n\$ ptojax (.*?)\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def ptojax(tmp_path, monkeypatch, capsys):
    """Runs a command beside a file k.py, and gives its status and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(command, code=""):
        (tmp_path / "k.py").write_text(f"from ptojax import *\n{code}", encoding="utf-8")
        linecache.clearcache()
        return main(shlex.split(command)), *capsys.readouterr()

    return run


@pytest.mark.parametrize(("code", "command", "shown"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manual_shows_what_is_printed(ptojax, code, command, shown):
    status, printed, _ = ptojax(command, code)
    assert status == 1 and printed.rpartition("\n\n")[0].split() == shown.split()


def test_the_manual_shows_every_kind():
    assert {shown.split()[1] for _, _, shown in EXAMPLES} == set(get_args(Kind))


def test_a_clean_kernel(ptojax):
    status, printed, _ = ptojax("check gemm m=64 k=64 n=64 --target a2a3 --cores 2")
    assert status == 0 and re.fullmatch(r"gemm on a2a3: 0 errors and 0 warnings in \d+ instructions\n", printed)


def test_a_warning_is_shown_but_does_not_fail(ptojax):
    code = "@kernel\ndef k():\n    print('noise')\n    set_flag(PIPE_V, PIPE_MTE2, 0)\n"
    status, printed, _ = ptojax("check k.py --json", code)
    report = json.loads(printed)
    (finding,) = report.pop("findings")
    assert status == 0 and "is still set" in finding.pop("message")
    totals = {"errors": 0, "warnings": 1, "accepted": 0}
    assert report == {"version": 1, "kernel": "k", "target": "a5", "instructions": 1} | totals
    assert finding == {"kind": "deadlock", "severity": "warning", "lines": [5], "files": ["k.py"]}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("check gemm --target a9", "unknown target"),
        ("check gemm --cores 0", "cores must be"),
        ("check absent.py", "cannot read"),
        ("check k.py", "missing a required argument"),
        ("check k.py x=8x8xf32", "ZeroDivisionError"),
    ],
)
def test_bad_input(ptojax, command, words):
    status, printed, complaint = ptojax(command, "@kernel\ndef k(x):\n    1 / 0\n")
    assert (status, printed) == (2, "") and words in complaint
