"""One run finds all four faults of `support/planted.py`, in every language, and its reports show each."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from ptojax import PtoError, Sweep
from ptojax.cli import main
from ptojax.sweep.diagnosing.cases import load
from support import planted
from support.sweeps import Page, sweep_json

SUFFIXES = {"python": ".py", "pypto": ".py", "assembly": ".pto", "cpp": ".cpp"}
pytestmark = pytest.mark.usefixtures("cases_in_tmp_path")


def as_planted(x, scale):
    """The faulty kernel, in NumPy."""
    rows = np.arange(len(x))
    exact = x * scale[rows // 16]
    truncated = (exact.view(np.uint32) & 0xFFFFE000).view(np.float32)
    return np.where((rows >= len(x) // 8 * 8)[:, None], truncated, exact).astype(np.float16)


@pytest.fixture(scope="module")
def distances():
    """For each case that can run: its rows, and by how many ULPs each lane is wrong."""
    found = {}

    def noting(x, scale, rows):
        pair = as_planted(x, scale), planted.reference(x, scale)
        found[case] = rows, abs(np.subtract(*(half.view(np.int16).astype(int) for half in pair)))
        return pair[0]

    sweep = Sweep(planted.in_python, noting, planted.arguments, axes={"rows": planted.ROWS})
    for case in range(48):
        assert not sweep.run(1, first=case, keep_going=True).mismatches
    return {case: x for case, x in found.items() if x[0] != 28}


def code_at(fault):
    return Path(fault["files"][-1]).read_text().splitlines()[fault["lines"][-1] - 1]


@pytest.mark.parametrize("language", SUFFIXES)
def test_one_command_finds_them_all(language, distances, capsys, tmp_path):
    status, report = sweep_json(capsys, f"{planted.__file__}:{language}", "--check", "--out", tmp_path)
    (found,) = report["sweeps"]
    assert (status, found["cases"], found["engines"]) == (2, 40, ["lockstep"])
    assert found["mismatches"] == sum(np.count_nonzero(x) for _, x in distances.values())
    failing = [case for case, (_, x) in distances.items() if x.any()]
    stored = json.loads((tmp_path / "record.json").read_text())["sweeps"][0]["tally"]
    assert found["failing_cases"] == stored["failing_cases"] == failing

    (error,), (race,) = found["errors"], found["findings"]
    assert (error["where"], error["cases"], race["where"], race["kind"]) == (
        {"rows": ["28"]},
        8,
        {"rows": ["8"]},
        "race",
    )
    assert code_at(error).endswith("overruns") and code_at(race).endswith("races")
    assert {Path(x["files"][0]).suffix for x in (error, race)} == {SUFFIXES[language]}

    sizes = {"1 ULP": (1, 1), "2 to 256 ULPs": (2, 256), "over 256 ULPs": (257, 2**16)}
    expected = {}
    for size, (least, most) in sizes.items():
        for rows, x in distances.values():
            if lanes := np.count_nonzero((least <= x) & (x <= most)):
                expected[size, str(rows)] = expected.get((size, str(rows)), 0) + lanes
    assert {(x["size"], *x["where"]["rows"]): x["mismatches"] for x in found["groups"]} == expected
    worst_case = max(distances, key=lambda case: distances[case][1].max())
    worst = found["groups"][0]
    assert (worst["mismatch"]["case"], worst["most_ulps"]) == (worst_case, distances[worst_case][1].max())

    for group in found["groups"]:
        case = load(Path(group["mismatch"]["shrunk"]["file"]))
        got, want = as_planted(**case.inputs), planted.reference(**case.inputs)
        apart = abs(got.view(np.int16).astype(int) - want.view(np.int16))[tuple(group["mismatch"]["shrunk"]["lane"])]
        assert (
            sizes[group["size"]][0] <= apart <= sizes[group["size"]][1] and group["mismatch"]["shrunk"]["telling"] < 4
        )
    assert main(["run", worst["mismatch"]["shrunk"]["file"]]) == 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("planted")
    passing = f"{Path(planted.__file__).with_name('sweeps.py')}:passing"
    assert main(["sweep", f"{planted.__file__}:python", passing, "--check", "--out", str(out)]) == 2
    return out


def test_junit_has_the_error_the_failure_and_the_sweep_after_them(folder):
    suite = ElementTree.parse(folder / "junit.xml").find("testsuite")
    assert [suite.get(total) for total in ("tests", "failures", "errors")] == ["2", "1", "1"]
    assert [[x.tag for x in case] for case in suite] == [["failure", "error"], ["system-out"]]
    assert re.search("outside its tensor.*rows=28", suite.find("testcase/error").get("message"))
    assert "check found 1 error" in suite.find("testcase/failure").get("message")


def test_the_page_shows_each_group_the_error_and_the_finding(folder):
    text = Page((folder / "report.html").read_text()).text
    groups = re.findall(r"Group \d of (\d)", text)
    assert len(groups) == int(groups[0]) == len(list((folder / "cases").glob("*.case"))) > 2
    assert re.search(r"Error in 8 cases of 1 combination, with rows=28.*# overruns", text, re.DOTALL)
    assert re.search(r"Finding in 8 cases of 1 combination, with rows=8.*# races", text, re.DOTALL)


def test_each_command_to_reproduce_does(capsys):
    found = planted.python.run(check=True, keep_going=True)
    for fault, status, key in ((found.errors[0], 2, "errors"), (found.findings[0], 1, "findings")):
        again, report = sweep_json(capsys, *shlex.split(fault["reproduce"])[2:])
        assert (again, report["sweeps"][0][key][0]["message"]) == (status, fault["message"])


def test_the_listing_has_the_elements_that_feed_the_lane():
    outcome = planted.declared(axes={"rows": [24]}).run(1)
    row, column = outcome.first_mismatch["lane"]
    assert list(outcome.first_mismatch["places"].values()) == [
        {"input": "x", "index": [row, column], "only": None},
        {"input": "scale", "index": [0, column], "only": "reference"},
        {"input": "scale", "index": [1, column], "only": "kernel"},
    ]
    assert re.search(rf"scale\[1, {column}\] .* <- feeds only the kernel", str(outcome))


def test_run_raises_unless_it_is_to_keep_going():
    with pytest.raises(PtoError, match=r"outside its tensor.*rows=28"):
        planted.python.run()
    sweep = planted.declared(axes={"rows": [16, 28]})
    outcome = sweep.run(keep_going=True)
    assert (bool(outcome), outcome.cases, outcome.mismatches, len(outcome.errors)) == (False, 24, 0, 1)
    with pytest.raises(AssertionError, match="24 cases of 1 combination raised an error"):
        sweep.verify(keep_going=True)


def test_a_race_fails_the_sweep_only_if_it_is_checked(capsys, tmp_path):
    axes = {"rows": [8, 16]}
    unchecked = planted.declared(axes=axes).run()
    assert unchecked and not unchecked.checked and "Only values were compared" in str(unchecked)
    for outcome in (planted.declared(axes=axes, check=True).run(), planted.declared(axes=axes).run(check=True)):
        assert not outcome and not outcome.mismatches and "Only values" not in str(outcome)

    (file := tmp_path / "racy.py").write_text(f"from support.planted import declared\nracy = declared(axes={axes})")
    words = ["sweep", str(file), "--out", str(tmp_path / "out")]
    assert main(words) == 0 and "Only values were compared; --check" in capsys.readouterr().out
    assert main([*words, "--check"]) == 1 and "race error" in capsys.readouterr().out
    assert main(words) == 0
