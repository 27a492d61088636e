"""What follows a mismatch: where it arises, the shrunk case, its file, and the reports."""

import json
import re
import shlex
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import ptojax
from ptojax import TADDS, TPRELU, TSTORE, Input, Output, PtoError, Sweep, Tile
from ptojax.cli import main
from ptojax.kernels import abs_sub
from ptojax.sweep.diagnosing.cases import load
from ptojax.sweep.running.replay import replay
from support import assert_same_bits, line_of
from support import sweeps as sweep_support
from support.asm import LEAKY
from support.sweeps import SHAPE, Page, arguments, by_maximum, loaded, prelu_plus_one, right, sweep_json

pytestmark = pytest.mark.usefixtures("cases_in_tmp_path")
USERS_FILE = """
import ptojax
from support.sweeps import *

@ptojax.kernel
def mine(x, slope, out):
    {}._function(x, slope, out)

sweeps = [Sweep(mine, prelu_plus_one, arguments(), cases=4, name={!r})]
del passing, failing
"""


def users_file(folder, kernel="by_maximum", name="mine"):
    (file := folder / "my sweeps.py").write_text(USERS_FILE.format(kernel, name), encoding="utf-8")
    return file


def variant_of_right(shift=0, scalar=1.0, rows_at_once=16, stored=16):
    @ptojax.kernel
    def changed(x, slope, out):
        for top in range(0, stored, rows_at_once):
            a, s = loaded(rows_at_once, 64, x[top:], slope[max(top - shift, 0) :])
            d = Tile(SHAPE, "f16", valid=(rows_at_once, 64))
            TPRELU(d, a, s, Tile((17, 32), "u8"))
            TADDS(d, d, scalar)  # adds
            TSTORE(out[top : top + rows_at_once], d)

    return changed


@pytest.mark.parametrize(
    ("kernel", "reference", "ours", "theirs"),
    [
        (variant_of_right(scalar=2.0), right, ("TADDS", 4), ("TADDS", 4)),
        (variant_of_right(shift=1, rows_at_once=8), variant_of_right(rows_at_once=8), ("TLOAD", 7), ("TLOAD", 7)),
        (variant_of_right(scalar=2.0, rows_at_once=8), right, ("TADDS", 4), ("TADDS", 4)),
        (variant_of_right(rows_at_once=4, stored=12), right, (None, None), ("TLOAD", 1)),
        (by_maximum, right, ("TMUL", 3), ("TPRELU", 3)),
    ],
)
def test_two_kernels_part_at_the_instruction_that_was_changed(kernel, reference, ours, theirs):
    sides = Sweep(kernel, reference, arguments()).run(1).first_mismatch["parting"]
    assert [(side["instruction"], side.get("position")) for side in sides] == [ours, theirs]
    if kernel is by_maximum:
        lines = [line_of(by_maximum, "# multiplies"), line_of(right, "# selects")]
        assert [side["source"] for side in sides] == [f"{sweep_support.__file__}:{line}" for line in lines]


def test_a_failure_shrinks_to_one_lane_of_the_least_shape_within_its_distribution():
    axes = {"rows": range(16, 0, -1), "cols": range(1, 65)}
    shrunk = Sweep(by_maximum, prelu_plus_one, arguments, axes=axes).run(20, first=1).first_mismatch["shrunk"]
    case = load(Path(shrunk["file"]))
    assert shrunk["settings"] == {"rows": "1", "cols": "1"} and shrunk["lane"] == [0, 0]
    assert [np.flatnonzero(x).tolist() for x in case.inputs.values()] == [[0], [0]]
    assert case.inputs["x"][0, 0] == 1 and 1 < case.inputs["slope"][0, 0] <= np.float16(1.01)
    assert replay(Path(shrunk["file"])) == 1  # found by its kernel, as this sweep has no name in any file


def test_shrinking_keeps_what_the_failure_needs():
    def wrong_if_both(x, slope):
        return prelu_plus_one(x, slope) + (x[2, 3] > 2) * (slope[9, 50] != 1)

    given = arguments() | dict.fromkeys(["x", "slope"], Input(SHAPE, "f16").uniform(1, 99))
    case = load(Path(Sweep(right, wrong_if_both, given).run(1).first_mismatch["shrunk"]["file"]))
    assert [np.argwhere(x != 1).tolist() for x in case.inputs.values()] == [[[2, 3]], [[9, 50]]]


def test_a_mismatch_that_does_not_recur_is_still_reported():
    offsets = iter([1])
    outcome = Sweep(right, lambda x, slope: prelu_plus_one(x, slope) + next(offsets, 0), arguments()).run(1)
    assert not outcome and "did not fail when it ran again" in str(outcome)


def test_a_case_replays_until_the_kernel_is_mended(capsys, tmp_path):
    status, report = sweep_json(capsys, users_file(tmp_path))
    found = report["sweeps"][0]["first_mismatch"]
    assert status == 1 and main(shlex.split(found["reproduce"])[1:]) == 1
    assert f"case {found['case']}, lane {found['lane']} of out" in capsys.readouterr().out

    case = Path(found["shrunk"]["file"])
    assert main(["run", str(case), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["first_mismatch"]["results"] == found["shrunk"]["results"]
    users_file(tmp_path, kernel="right")
    assert replay(case) == 0
    users_file(tmp_path).unlink()
    assert replay(case) == 1 and "the assembly that was saved" in capsys.readouterr().err
    assert main(["run", str(case), "--target", "a2a3"]) == 2 and "no option but --json" in capsys.readouterr().err


def test_a_case_holds_a_kernel_with_vector_functions(capsys):
    x, mask = Input((2, 64), "f32").normal(), Input((2, 32), "u8")
    given = {"a": x, "b": x, "mask": mask, "out": Output((2, 64), "f32")}
    sweep = Sweep(abs_sub.problem(2, "f32")[0], lambda a, b, mask: a - b, given)
    file = Path(sweep.run(1).first_mismatch["shrunk"]["file"])
    assert b"pto.vecscope" in load(file).assembly
    assert replay(file) == 1 and "the assembly that was saved" in capsys.readouterr().err


def test_an_assembly_file_is_swept_and_its_case_follows_the_file(tmp_path):
    def sweep(text):
        def given(n):
            return {"x": Input(8 * n, "f32"), "slope": Input((), "f32").uniform(0, 1), "out": Output(8 * n, "f32")}

        (tmp_path / "leaky.pto").write_text(text)
        kernel = ptojax.load(tmp_path / "leaky.pto")
        return Sweep(kernel, lambda x, slope: np.where(x > 0, x, x * slope), given, axes={"n": range(1, 12)}, ulps=0)

    shrunk = sweep(LEAKY.replace("pto.tmax", "pto.tmin")).run(1, first=1).first_mismatch["shrunk"]
    assert shrunk["telling"] == 1 and shrunk["settings"] == {"n": "1"} and replay(Path(shrunk["file"])) == 1
    sweep(LEAKY).verify(22)
    assert replay(Path(shrunk["file"])) == 0


def test_a_damaged_case_is_refused(tmp_path, rng):
    whole = Path(Sweep(by_maximum, right, arguments()).run(1).first_mismatch["shrunk"]["file"])
    content, damaged = whole.read_bytes(), tmp_path / "damaged.case"
    with zipfile.ZipFile(whole) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    for cut in rng.integers(0, len(content), 20):
        damaged.write_bytes(content[:cut])
        with pytest.raises(PtoError, match="cannot be read as a saved case"):
            load(damaged)
    manifest = json.loads(files["case.json"])
    huge = {"inputs": {"x": {"dtype": "f16", "shape": [10**12]}}}
    for change in [{"version": 2}, huge, *({key: 7} for key in manifest.keys() - {"sweep", "shrunk_from", "lowered"})]:
        with zipfile.ZipFile(damaged, "w") as archive:
            for name, data in (files | {"case.json": json.dumps(manifest | change)}).items():
                archive.writestr(name, data)
        with pytest.raises(PtoError):
            load(damaged)


def test_cases_export_as_the_vendors_files(capsys, tmp_path):
    words = [f"{sweep_support.__file__}:pass*", "--export", tmp_path, "--first", "3", "--cases", "2"]
    status, report = sweep_json(capsys, *words)
    assert status == 0 and [Path(x).name for x in report["exported"]] == ["passing-3", "passing-4"]
    for folder in map(Path, report["exported"]):
        x, slope, golden = (
            np.fromfile(folder / f"{x}.bin", "<f2").reshape(SHAPE) for x in ("input1", "input2", "golden")
        )
        rows, cols = (int(json.loads((folder / "files.json").read_text())["scalars"][x]) for x in ("rows", "cols"))
        assert abs(slope).max() < 1.02 < abs(x).max()
        assert_same_bits(golden, np.pad(prelu_plus_one(x, slope)[:rows, :cols], ((0, 16 - rows), (0, 64 - cols))))
    assert main(["sweep", *map(str, words)]) == 2 and "already exists" in capsys.readouterr().err


def test_reports_hold_the_counts_and_keep_names_as_text(capsys, tmp_path):
    name, out = "../<script>alert(1)</script> & ]]> '名' [/red]\x07", tmp_path / "out"
    status, report = sweep_json(
        capsys, users_file(tmp_path, name=name), f"{sweep_support.__file__}:passing", "--out", out
    )
    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    assert (status, suite.get("tests"), suite.get("failures")) == (1, "2", "1")
    assert [(x.get("name"), x[0].tag) for x in suite] == [(name[:-1] + r"\x07", "failure"), ("passing", "system-out")]

    page = Page((out / "report.html").read_text(encoding="utf-8"))
    assert name[:-1] in page.text and "script" not in dict(page.tags)
    assert all(x.get("href", "#").startswith("#") and "src" not in x for _, x in page.tags)
    cells = list(map(int, re.findall(r"row \d+, column \d+: [\d.]+% \((\d+) of", page.text)))
    assert sum(tag == "rect" for tag, _ in page.tags) == len(cells) and sum(cells) == report["mismatches"]
    assert Path(report["sweeps"][0]["first_mismatch"]["shrunk"]["file"]).parent == out / "cases"


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        ("x = 1", "", "declares no sweep"),
        ("def (", "", "f.py:1: SyntaxError"),
        ("\n1 / 0", "", "f.py:2: ZeroDivisionError"),
        ("from support.sweeps import passing", ":pasing", "did you mean passing?"),
    ],
)
def test_a_bad_file_is_refused(capsys, tmp_path, text, suffix, message):
    (tmp_path / "f.py").write_text(text)
    assert main(["sweep", f"{tmp_path / 'f.py'}{suffix}"]) == 2 and message in capsys.readouterr().err
