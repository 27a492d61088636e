"""What was written against a release keeps working, and what it stored still opens. The release made the fixtures."""

import json
import shutil
from enum import Enum
from functools import reduce
from importlib import import_module
from pathlib import Path

import jax
import pytest

import ptojax
from ptojax.cli import main
from ptojax.kernels import PROBLEMS
from ptojax.sweep.base.origins import Origin
from ptojax.sweep.base.subject import Job
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.builtin.subject import BuiltInSubject
from ptojax.sweep.builtin.suite import SWEEPS
from ptojax.sweep.declaring.variant import UserVariant
from ptojax.sweep.running.lookup import subject_at
from ptojax.sweep.storing import corrections
from ptojax.sweep.storing.dependencies import Dependencies
from release import surface
from release.freeze import INSTRUCTIONS, SWEEP, interrupt, report

FIXTURES = Path(__file__).with_name("release")
FROZEN = FIXTURES / "0.1.0"
REPORTED = json.loads((FROZEN / "reported.json").read_text())
USERS = ("python", "pypto", "assembly", "clipped")


@pytest.fixture
def project(tmp_path, monkeypatch):
    for source in (FIXTURES / "project", FROZEN):
        shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cases_run(monkeypatch):
    """How many of each sweep."""
    counts = {}

    def counting(original):
        def counted(self, job, cases, size):
            counts.setdefault(job.subject.name, []).extend(cases)
            return original(self, job, cases, size)

        return counted

    for cls in (BuiltInSubject, UserVariant):
        monkeypatch.setattr(cls, "run", counting(cls.run))
    return lambda: {name: len(counts.pop(name)) for name in list(counts)}


def holds(ours, theirs):
    """Whether all that the release reported is there, but for times and files."""
    if isinstance(theirs, dict):
        keys = theirs.keys() - {"seconds", "compile_seconds", "file", "export"}
        return all(key in ours and holds(ours[key], theirs[key]) for key in keys)
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(holds, ours, theirs))
    return ours == theirs


def entries(folder):
    return json.loads(Path(folder, "record.json").read_text())["sweeps"]


@pytest.mark.parametrize(
    ("folder", "built_in", "rerun"),
    [
        ("finished", {}, "python, pypto, assembly and clipped"),
        ("stopped_late", {"tprelu-f16-64x64": 10}, "python, pypto, assembly and clipped"),
        ("stopped_early", {"tprelu-f16-64x64": 16}, "python"),
    ],
    ids=["finished", "stopped late", "stopped early"],
)
def test_a_folder_ends_with_the_releases_results(project, cases_run, capsys, folder, built_in, rerun):
    assert holds(report(*SWEEP, "--out", folder), REPORTED["sweep"])
    assert cases_run() == dict.fromkeys(USERS, 16) | built_in
    (line,) = (x for x in capsys.readouterr().err.splitlines() if not x.startswith("["))
    assert line.startswith(f"running {rerun} again from the start: ptojax has since corrected")
    assert holds([x["tally"] for x in entries(folder)], [x["tally"] for x in entries(FROZEN / "finished")])
    for file in ("input1.bin", "golden.bin"):
        assert (
            Path(folder, "cases/clipped", file).read_bytes() == (FROZEN / "finished/cases/clipped" / file).read_bytes()
        )

    assert holds(report(*SWEEP, "--out", folder), REPORTED["sweep"]) and cases_run() == {}
    assert "again" not in capsys.readouterr().err


def test_a_folder_keeps_its_sweeps_of_instructions_that_have_since_gained_types_and_forms(project, cases_run):
    before = [x["tally"] for x in entries("instructions")]
    assert main([*INSTRUCTIONS, "--out", "instructions"]) == 0
    assert set(cases_run()) == {"tand-f32", "ttrans.2-f16", "ttrans.2-f32", "ttrans.2-u32", "tcvt-f32-f16"}
    after = {x["name"]: x["replaced"] or x for x in entries("instructions")}
    kept = "tand-i8", "tand-u32", "ttrans.1-f16", "ttrans.1-f32", "ttrans.1-u32", "tcvt-f32-f16"
    assert holds([after[name]["tally"] for name in kept], before)
    assert main([*INSTRUCTIONS, "--out", "instructions"]) == 0 and cases_run() == {}
    assert main([*INSTRUCTIONS[:2], "tsub", *INSTRUCTIONS[2:], "--out", "instructions"]) == 2
    assert subject_at(Origin(None, "ttrans-f16")).name == "ttrans.1-f16"  # as a saved case names it


def test_a_record_of_version_2_keeps_the_results_that_passed(project, cases_run, monkeypatch):
    """It did not hold what the report of a mismatch needs."""
    monkeypatch.setattr(corrections, "CORRECTIONS", [x for x in corrections.CORRECTIONS if x.revision in (2, 6)])
    shutil.copytree(FIXTURES / "record-2", "out")
    assert holds(report(*SWEEP, "--out", "out"), REPORTED["sweep"])
    assert cases_run() == {"clipped": 16, "tprelu-f16-64x64": 10}


def test_a_record_of_version_3_keeps_users_results_in_later_releases(project, cases_run, monkeypatch):
    monkeypatch.setattr(corrections, "CORRECTIONS", [x for x in corrections.CORRECTIONS if x.revision <= 6])
    shutil.copytree(FIXTURES / "record-3", "out")
    assert holds(report(*SWEEP, "--out", "out"), REPORTED["sweep"]) and cases_run() == {"tprelu-f16-64x64": 10}


def test_a_folder_of_the_release_is_extended(project, cases_run):
    more = [*SWEEP, "--cases", "20"]
    extended = report(*more, "--out", "finished")
    assert cases_run() == dict.fromkeys(USERS, 20) | {"tprelu-f16-64x64": 4}
    report(*more, "--out", "anew")
    assert [x["tally"] | {"extents": 0} for x in entries("finished")] == [
        x["tally"] | {"extents": 0} for x in entries("anew")
    ]
    assert extended["cases"] == 5 * 20


def test_public_names_keep_the_digests_that_records_of_version_2_hold():
    """Wherever they are defined. Otherwise every stored sweep whose kernel uses one would run again.

    The members of `pl.pipeline` are left out: no kernel that they configure could run when such records were written.
    """
    ptojax.install_pypto()
    found = {module: [] for module in surface.MODULES}
    for name in surface.parse((FROZEN / "surface.txt").read_text()):
        is_left_out = ".parser." in name or ".pipeline." in name
        if (modules := [x for x in found if name.startswith(f"{x}.")]) and not is_left_out:
            module = max(modules, key=len)
            *path, member = name.removeprefix(f"{module}.").split(".")
            owner = reduce(getattr, path, import_module(module))
            if not isinstance(owner, type) or issubclass(owner, Enum):
                found[module].append(getattr(owner, member))
    assert {module: Dependencies(x).digest[:16] for module, x in found.items()} == {
        "ptojax": "f1f4edf760066037",
        "ptojax.isa": "06a195fd6cf8ca6c",
        "ptojax.isa.vf": "31f59e9c40130b0e",
        "ptojax.ops": "788019bb1dda17e2",
        "ptojax.cost": "66b05b598886b762",
        "pypto_pro.language": "cfcd9ca01e000ec0",
    }


def test_the_releases_folder_does_not_pass_a_changed_reference(project):
    Path("sweeps.py").write_text(Path("sweeps.py").read_text().replace('"f32": 2.0', '"f32": 3.0'))
    assert report(*SWEEP, "--out", "finished")["sweeps"][0]["mismatches"] == 4 * (3 + 8) * 64


def test_an_interrupted_rerun_loses_nothing(project, cases_run):
    def files():
        return {x: x.read_bytes() for x in Path("finished").rglob("*.*") if x.name not in ("record.json", ".lock")}

    before = files()
    interrupt("finished", 0)
    tallies = [(x["replaced"] or x)["tally"] for x in entries("finished")]
    assert files() == before and holds(tallies, [x["tally"] for x in entries(FROZEN / "finished")])
    cases_run()
    assert holds(report(*SWEEP, "--out", "finished"), REPORTED["sweep"]) and cases_run()["python"] == 16 - 6


def test_a_correction_reruns_only_what_it_touches(project, cases_run, monkeypatch, capsys):
    words = ["sweep", "sweeps.py", "--cases", "2", "--out", "out"]
    assert main(words) == 1 and cases_run() == dict.fromkeys(USERS, 2)
    later = corrections.Correction(99, "a fault", lambda job, tally: job.subject.name == "pypto")
    with monkeypatch.context() as patch:
        patch.setattr(corrections, "CORRECTIONS", (*corrections.CORRECTIONS, later))
        assert main(words) == main(words) == 1 and cases_run() == {"pypto": 2}
        assert (
            capsys.readouterr().err.count("running pypto again from the start: ptojax has since corrected a fault") == 1
        )
    assert main(words) == 2 and "a later version of ptojax" in capsys.readouterr().err


def test_a_built_in_sweep_that_failed_in_the_release_is_rerun():
    job = Job(BuiltInSubject(SWEEPS["tprelu-f16-64x64"]), range(1), 0)
    touched = [corrections.touching(job, Tally(cases=1, mismatches=count), since=1) for count in (0, 1)]
    assert list(map(bool, touched)) == [False, True]


def test_a_saved_case_replays(project, capsys):
    replaying = "run", "finished/cases/clipped.case", "--json"
    assert holds(report(*replaying), REPORTED["replay"]) and capsys.readouterr().err == ""
    Path("sweeps.py").unlink()
    assert holds(report(*replaying), REPORTED["replay"] | {"kernel": "as saved"})


def test_a_calibration_prices_as_it_did():
    (stored,) = json.loads((FROZEN / "calibration.json").read_text())["chips"]
    chip = ptojax.cost.chip(FROZEN / "calibration.json")
    assert all(chip.constants[name] == x["value"] for name, x in stored["constants"].items())
    assert ptojax.cost.instruction("TADD", "f32", (24, 64), chip=chip).cycles == pytest.approx(REPORTED["cycles"])


def test_a_calibration_of_version_2_opens_whole():
    (stored,) = json.loads((path := FIXTURES / "calibration-2/calibration.json").read_text())["chips"]
    chip = ptojax.cost.chip(path)
    assert all(
        (chip.constants[name], chip.labels[name]) == tuple(x.values()) for name, x in stored["constants"].items()
    )
    estimate = ptojax.cost.instruction("TADD", "f32", (24, 64), chip=chip)
    assert estimate.cycles == pytest.approx(130 + 10 * 24, rel=0.01)  # the line that the measurements lie on
    assert estimate.range_us[1] == pytest.approx(estimate.time_us * stored["ranges"]["instructions"]["factor"])


@pytest.mark.parametrize(
    ("name", "cores", "settings", "cycles"),
    [
        ("prelu", 4, {"m": 512, "n": 128}, 12318.20819968),
        ("gemm", 3, {"m": 384, "k": 512, "n": 256}, 14040.5866816),
        ("flash_attention", 2, {"m": 200, "n": 700}, 31798.667554953),
    ],
)
def test_a_calibration_prices_a_launch_as_the_release_did(name, cores, settings, cycles):
    kernel, arguments = PROBLEMS[name](**settings)
    estimate = kernel.on("a2a3", cores).cost(**arguments, chip=FROZEN / "calibration.json")
    assert estimate.cycles == pytest.approx(cycles)
    assert jax.jit(lambda chip: estimate.on(chip).cycles)(estimate.chip) == pytest.approx(cycles, rel=1e-4)
    assert ptojax.cost.instruction("tload", "f32", (64, 64), chip=estimate.chip).cycles == pytest.approx(383.38125952)


def test_every_public_name_parameter_and_flag_is_still_accepted():
    frozen = surface.parse((FROZEN / "surface.txt").read_text())
    assert len(frozen) > 1000 and surface.breaks(frozen, surface.surface()) == []


@pytest.mark.parametrize(
    ("then", "harmless", "harmful"),
    [
        ("", ["", "(a)"], [None]),
        (
            "(a, b=1)",
            ["(a, b=1, c=2)", "(a=0, b=1, *, c=2)", "(a, b=1, *more, **others)"],
            [None, "", "(a)", "(a, b)", "(a, b=2)", "(a, c=1)", "(b=1, a=0)", "(a, /, b=1)", "(a, *, b=1)"],
        ),
        ("(a, *, b)", ["(a, b)"], ["(a, *, b, c)", "(a, c, *, b)", "(a, b, /)"]),
        ("(a, /, *more, **others)", ["(z, /, *rest, **named)"], ["(a, /, *more)", "(a, /, b=0, *more, **others)"]),
        ("[Store:None a b]", ["[Store:None a b c]", "[Store:None]"], [None, "[Store:None a]", "[StoreTrue:0]"]),
        ("[Store:None=0]", [], ["[Store:None=1]", "[Store:None=0 a]"]),
    ],
)
def test_additions_pass_and_breaks_are_found(then, harmless, harmful):
    found = [bool(surface.breaks({"f": then}, {} if now is None else {"f": now})) for now in harmless + harmful]
    assert found == [False] * len(harmless) + [True] * len(harmful)
