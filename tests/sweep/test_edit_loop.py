"""One folder serves while a kernel is mended: more cases extend its run, and `--fresh` replaces it."""

import json
from pathlib import Path

import pytest

from ptojax.cli import main
from support import planted
from support.sweeps import interrupted_after, sweep_json


@pytest.fixture(autouse=True)
def project(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(Path(planted.__file__).read_text())


def sweep(*words, out="out"):
    return main(["sweep", "mine.py:python", "--out", out, *map(str, words)])


def tally_in(folder):
    return json.loads(Path(folder, "record.json").read_text())["sweeps"][0]["tally"]


def files_in(folder):
    return {x.relative_to(folder).as_posix(): x.read_bytes() for x in Path(folder).rglob("*") if x.is_file()}


def test_more_cases_run_only_those_and_end_as_one_run_would(cases_run):
    for before, cases in ((0, 1), (1, 4), (4, 31)):
        sweep("--cases", cases)
        assert set(cases_run) - {1} == set(range(before, cases)) - {1}  # the case that raised is tried again
        cases_run.clear()
    assert sweep("--cases", 31, out="whole") == 2 and tally_in("out") == tally_in("whole")
    assert files_in("out/cases") == files_in("whole/cases")


def test_the_saved_cases_are_those_of_the_latest_groups(capsys):
    for cases in (3, 4, 5, 6):
        _, report = sweep_json(capsys, "mine.py:python", "--cases", cases, "--out", "out")
        named = {Path(x["mismatch"]["shrunk"]["file"]) for x in report["sweeps"][0]["groups"]}
        assert named == set(Path("out/cases").glob("*.case"))


def test_an_unfinished_run_is_extended():
    for cases, units in ((20, 3), (33, 7)):
        with interrupted_after(units):
            assert sweep("--cases", cases, "--chunk", 2) == 130
    assert sweep("--cases", 40) == sweep("--cases", 40, out="whole") == 2 and tally_in("out") == tally_in("whole")


def test_after_a_change_the_refusal_offers_fresh_which_replaces_only_the_results(capsys):
    assert sweep("--cases", 12) == 2
    own = {"notes.txt": b"mine", "cases/kept.case": b"mine", "cases/python@1/output.bin": b"from the chip"}
    for name, content in own.items():
        Path("out", name).write_bytes(content)
    text = Path("mine.py").read_text().replace('"CAST_TRUNC"', '"CAST_RINT"').replace("top // 16", "0")
    Path("mine.py").write_text(text.replace("24, 28]", "24]"))
    before = files_in("out")
    capsys.readouterr()
    assert sweep("--cases", 12) == 2 and "--fresh" in capsys.readouterr().err and files_in("out") == before
    assert sweep("--cases", 12, "--fresh") == 0
    after = files_in("out")
    assert (
        after.keys() - own.keys() == {".lock", "record.json", "junit.xml", "report.html"}
        and own.items() <= after.items()
    )


def test_fresh_runs_an_unchanged_sweep_again_and_replaces_a_damaged_record(cases_run):
    assert sweep("--cases", 1) == sweep("--cases", 1, "--fresh") == 1 and cases_run == [0, 0]
    Path("out/record.json").write_text(Path("out/record.json").read_text()[:-9])
    assert (sweep("--cases", 1), sweep("--cases", 1, "--fresh")) == (2, 1)


@pytest.mark.parametrize("name", ["record.json", "report.html"])
def test_fresh_leaves_the_files_of_another_program_alone(name, capsys):
    Path("out").mkdir()
    Path("out", name).write_text("{}")
    assert sweep("--fresh") == 2 and "choose another folder" in capsys.readouterr().err
    assert Path("out", name).read_text() == "{}"


def test_fresh_loses_nothing_to_a_command_that_cannot_run(capsys):
    assert sweep("--cases", 1) == 1
    before = files_in("out")
    assert main(["sweep", "mine.py:pyhton", "--out", "out", "--fresh"]) == 2 and files_in("out") == before
    assert main(["sweep", "mine.py", "--fresh"]) == 2 and "needs --out" in capsys.readouterr().err
