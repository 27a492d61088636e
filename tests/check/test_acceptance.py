"""Comments that accept a finding, and outputs that are only spare."""

import json
from pathlib import Path

import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TSTORE, Tile
from ptojax.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
RACY = """\
from ptojax import *

@kernel
def k(x, out):
    a = Tile((8, 64), "f32")
    TASSIGN(a, 0)
    TLOAD(a, x){load}
    TSTORE(
        out, a
    ){store}
"""


def checked(capsys, *words):
    status = main(["check", *map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("load", "store", "is_accepted"),
    [
        ("", "", False),
        ("  # ptojax: ignore[race]", "", True),
        ("", "  # ptojax: ignore[race]", True),
        ("  # noqa  #PTOJAX:Ignore[ Overlap, RACE ] it's known", "", True),
        ("  # ptojax: ignore[uninitialized]", "", False),
        ("; '# ptojax: ignore[race]'", "", False),
        ("\n    # ptojax: ignore[race]", "", False),
    ],
)
def test_a_comment_on_either_line_accepts_its_kind(tmp_path, capsys, load, store, is_accepted):
    (tmp_path / "k.py").write_text(RACY.format(load=load, store=store))
    status, report = checked(capsys, tmp_path / "k.py", "x=8x64xf32", "out=8x64xf32")
    assert (status, report["errors"], report["accepted"]) == ((0, 0, 1) if is_accepted else (1, 1, 0))


@pytest.mark.parametrize("comment", ["ignore[rase]", "ignore"])
def test_a_comment_that_names_no_kind_is_pointed_out(tmp_path, capsys, comment):
    (tmp_path / "k.py").write_text(RACY.format(load=f"  # ptojax: {comment}", store=""))
    status, report = checked(capsys, tmp_path / "k.py", "x=8x64xf32", "out=8x64xf32")
    assert status == 1 and "accepts nothing, as the kinds are race, " in report["findings"][0]["message"]


def test_cpp_and_assembly_accept_too_and_the_summary_counts(tmp_path, capsys):
    x, lines = np.ones((16, 64), np.float32), (EXAMPLES / "racy.cpp").read_text().splitlines()
    racy = ptojax.load(EXAMPLES / "racy.cpp")
    for finding in (found := racy.check(x, x, x, 16)):
        lines[finding.lines[-1] - 1] += "  // 已知 // ptojax: ignore[race]"
    (tmp_path / "k.cpp").write_bytes("\r\n".join(lines).encode("gbk"))
    assert found and main(["check", str(tmp_path / "k.cpp"), "rows=16"]) == 0
    assert f"0 errors and 0 warnings ({len(found)} more accepted)" in capsys.readouterr().out

    text = str(racy.trace(x, x, x, 16))
    assert ptojax.parse(text).check(x, x, x) != []
    assert ptojax.parse(text.replace("\n", " // ptojax: ignore[race]\n")).check(x, x, x) == []


@ptojax.kernel
def storing(x, first, second, real_rows):
    loaded, blank = Tile((8, 64), "f32"), Tile((4, 64), "f32")
    TLOAD(loaded, x)
    if real_rows:
        TSTORE(first[:8], loaded)
    TSTORE((second if real_rows == 8 else first)[8:], blank)


@pytest.mark.parametrize(("real_rows", "severity"), [(8, "warning"), (4, "error"), (0, "error")])
def test_an_unwritten_tile_is_only_a_warning_in_an_output_of_its_own_beside_real_ones(real_rows, severity):
    x, out = np.ones((8, 64), np.float32), np.ones((12, 64), np.float32)
    assert [(x.kind, x.severity) for x in storing.check(x, out, out, real_rows)] == [("uninitialized", severity)]
