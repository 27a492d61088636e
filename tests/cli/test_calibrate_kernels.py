"""`ptojax calibrate` on a user's own kernels, in every language."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import ptojax
from ptojax import cost
from ptojax.cli import main
from ptojax.kernels import prelu_twin
from support.cost import tensor

STREAM = """
from ptojax import *
@kernel
def stream(x):
    tile = Tile((8, 64), "f32")
    for top in range(0, x.shape[0], 8):
        TLOAD(tile, x[top : top + 8])
"""
HEADER = "kernel,arguments,flags,cores,chip,cache,timing,time_us"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "stream.py").write_text(STREAM)
    shutil.copy(Path(prelu_twin.__file__).with_name("prelu.cpp"), tmp_path)
    shutil.copy(Path(__file__).parents[1] / "release/project/double.pto", tmp_path)
    return tmp_path


def calibrated(folder, rows, capsys, header=HEADER):
    (folder / "times.csv").write_text("\n".join([header, *rows]))
    outputs = ["--out", str(folder / "mine.json"), "--csv", str(folder / "rows.csv"), "--json"]
    status = main(["calibrate", str(folder / "times.csv"), *outputs])
    out, err = capsys.readouterr()
    return json.loads(out) if status == 0 else err


def stream_rows(cycles_a_load, file="stream.py"):
    """At 1,800 MHz. With so slow a load, nothing else counts."""
    return [f"{file},x={8 * loads}x64xf32,,1,910B2,,,{loads * cycles_a_load / 1800}" for loads in (500, 1000, 2000)]


def test_times_in_three_languages_give_back_the_chip_that_made_them(folder, capsys):
    truth, rows = cost.chip("910B2").replace(load_start=700, host_call=90000), []
    loaded = ptojax.load(folder / "prelu.cpp", flags=["-DELEMENT=half"])
    for count, cores, cache in ((1024, 1, "warm"), (4096, 2, "cold"), (16384, 4, "warm")):
        x = tensor(count * 64, dtype="float16")
        time_us = loaded.on("a2a3", cores).cost(x, x, x, count, chip=truth, cache=cache).time_us
        rows.append(f"prelu.cpp:prelu,rows={count},-DELEMENT=half,{cores},910B2,{cache},queued,{time_us}")
    lone = ptojax.load(folder / "double.pto").on("a2a3").cost(tensor(64), tensor(64), chip=truth)
    rows.append(f"double.pto,,,,910B2,,Synchronized,{lone.time_us + lone.host_us}")
    errors = calibrated(folder, [*rows, *stream_rows(720)], capsys)["errors"]
    assert list(errors) == ["double.pto", "prelu.cpp", "stream.py", "all kernels from files"]
    mine = cost.chip(folder / "mine.json")
    assert [mine.constants[x] for x in ("load_start", "host_call")] == pytest.approx([700, 90000], rel=0.06)
    assert errors["double.pto"]["worst"] > 0.3  # nothing else shows the host's time


def test_a_file_is_held_out_whole_and_its_error_makes_the_range(folder, capsys):
    (folder / "twin.py").write_text(STREAM)
    calibrated(folder, [*stream_rows(400), *stream_rows(800, "twin.py")], capsys)
    with open(folder / "rows.csv", newline="") as file:
        ratios = [float(x["held_out"]) / float(x["cycles"]) for x in csv.DictReader(file)]
    assert ratios == pytest.approx([2] * 3 + [0.5] * 3, rel=0.1)
    assert (
        main(["cost", str(folder / "stream.py"), "x=8000x64xf32", "--chip", str(folder / "mine.json"), "--json"]) == 0
    )
    given = json.loads(capsys.readouterr().out)
    assert given["range_us"] == pytest.approx([given["time_us"] / 2, given["time_us"] * 2], rel=0.1)


def test_the_sizes_of_a_lone_file_are_held_out_in_turn(folder, capsys):
    assert calibrated(folder, stream_rows(400), capsys)["errors"]["stream.py"]["worst"] < 0.05


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("gone.py,,,1,910B2,,,5", "gone.py"),
        ("stream.py,y=8x64xf32,,1,910B2,,,5", "'y'"),
        ("stream.py,x='8,,1,910B2,,,5", "cannot split arguments"),
        ("stream.py,x=8x64xf32,,1,910B2,tepid,,5", "cache must be"),
        ("stream.py,x=8x64xf32,,1,910B2,,often,5", "timing must be queued or synchronized"),
        ("stream.py,x=8x64xf32,,1,,,,5", "give a target"),
    ],
)
def test_a_bad_row_is_named(folder, capsys, row, message):
    error = calibrated(folder, [row], capsys)
    assert "times.csv:2: " in error and message in error and not (folder / "mine.json").exists()
