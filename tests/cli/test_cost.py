"""`ptojax cost` and `ptojax calibrate`."""

import csv
import json
import re
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from ptojax import PtoError, cost
from ptojax.calibrate.sheets import read_rows
from ptojax.cli import main
from ptojax.files import csv_bytes, write_atomically
from ptojax.kernels import gemm


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        assert main(command.split()) == status
        out, err = capsys.readouterr()
        return err if status == 2 else json.loads(out) if "--json" in command else out

    return run


def read_csv(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def test_cost_reports_what_the_library_gives(run):
    kernel, arguments = gemm.problem(m=512, n=512)
    expected, given = kernel.on("a2a3", 8).cost(**arguments, chip="A3"), run("cost gemm m=512 n=512 --chip a3 --json")
    assert [given[key] for key in ("cycles", "time_us", "pipes")] == [expected.cycles, expected.time_us, expected.pipes]
    report = run("cost gemm m=512 n=512 --chip A3 --csv lines.csv")
    assert all(text in report for text in ("8 cores", "bottleneck: MTE2", "% assumed", "gemm.py:", "TSTORE(out"))
    assert read_csv("lines.csv")[0]["instructions"] == expected.lines[0].instructions[0]


def test_the_report_names_the_barrier_that_loses_the_time(run):
    shutil.copy(Path(gemm.__file__).with_name("prelu.cpp"), "prelu.cpp")
    line = 1 + Path("prelu.cpp").read_text().splitlines().index("        pipe_barrier(PIPE_ALL);")
    report = run("cost prelu.cpp rows=4096 --chip 950PR --cache COLD")
    assert f"longest wait: pipe_barrier at prelu.cpp:{line}," in report and "cold cache" in report
    given = run("cost prelu.cpp rows=4096 --chip 950PR --cache cold --json")
    assert given["waits"][0]["number"] == line and given["memory_bytes"] == 3 * 4096 * 64 * 4
    assert given["range_us"][0] < given["time_us"] < given["range_us"][1]


def test_a_huge_launch_is_no_quicker_than_its_cubes(run):
    given = run("cost gemm m=65536 k=65536 n=65536 dtype=mxfp8 --json")
    assert given["is_sampled"] and given["cores"] == 32
    assert 0.9 < given["cycles"] / (65536**3 / 8192 / 32) < 2


def test_a_users_kernel_and_its_perfetto_trace(run):
    Path("k.py").write_text(
        "from ptojax import *\n"
        "@kernel\n"
        "def k(x):\n"
        "    t = Tile(x.shape, x.dtype)\n"
        "    for _ in range(3):\n"
        "        TLOAD(t, x)\n"
        "        TLOAD(t, x)\n"
        "        TEXP(t, t)\n"
    )
    given = run("cost k.py:k x=8x64xf32 --chip 910B2 --cores 2 --perfetto t.json --json")
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    slices = [x for x in events if x["ph"] == "X"]
    assert {x["args"]["name"] for x in events if x["ph"] == "M"} == {"host", "core 0", "core 1", "MTE2", "V"}
    assert len(slices) == 1 + 2 * 9 and slices[-1]["args"]["line"] == "k.py:8"
    assert max(x["ts"] + x["dur"] for x in slices) == pytest.approx(given["time_us"], abs=1e-3)
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-9 for a, b in pairwise(slices[:10]))


def test_a_grid_ranks_what_fits_and_sets_the_rest_aside(run):
    given = run("cost gemm m=512 n=512 --chip A3 --cores 1 --grid tile_m=64,256 tile_n=64,256 --csv grid.csv --json")
    assert [list(x["settings"].values()) for x in given["set_aside"]] == [["256", "256"]]
    assert given["ranked"][-1]["settings"] == {"tile_m": "64", "tile_n": "64"}
    rows = read_csv("grid.csv")
    assert [x["rank"] for x in rows] == ["1", "2", "3", ""] and "acc memory" in rows[-1]["set_aside"]
    alone = run(
        f"cost gemm m=512 n=512 tile_m={rows[0]['tile_m']} tile_n={rows[0]['tile_n']} --chip A3 --cores 1 --json"
    )
    assert alone["cycles"] == float(rows[0]["cycles"]) == min(float(x["cycles"]) for x in rows[:3])


def test_a_grid_of_cores_and_one_where_nothing_fits(run):
    ranked = run("cost softmax m=64 --grid cores=1,4,2 --json")["ranked"]
    assert [x["cores"] for x in ranked] == [4, 2, 1]
    assert "No combination fits" in run("cost flash_attention n=512 --chip A3 --grid tile_n=512", status=1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cost gemm --chip 910C", "nor a calibration file"),
        ("cost gemm --chip A3 --target a5", "no constants for a5"),
        ("cost gemm --target cpu_sim", "no chip"),
        ("cost gemm dtype=mxfp8 --chip A3", "a2a3 has no MX"),
        ("cost gemm dtype=mxfp8 --chip A3 --grid m=128,256", "a2a3 has no MX"),
        ("cost gemm --grid tile_m", "NAME=A,B"),
        ("cost gemm --grid tile_m=64,x", "whole number"),
        ("cost gemm --grid tile=64", "no setting 'tile'"),
        ("cost gemm tile_m=64 --grid tile_m=64", "given twice"),
        ("cost gemm --grid tile_m=64 --perfetto t.json", "one launch"),
        ("cost gemm m=65536 n=65536 --perfetto t.json", "too many"),
        ("cost gemm m=99999999 n=99999999", "the limit is"),
        ("cost gemm --csv missing/x.csv", "folder does not exist"),
        ("calibrate missing.csv", "cannot read"),
        ("calibrate a.csv --out a.csv", "already uses"),
    ],
)
def test_bad_commands(run, command, message):
    assert message in run(command, status=2)
    assert not list(Path().iterdir())


def test_saved_files_stay_whole_and_text_stays_text(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "kept").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(PtoError, match="No space"):
        write_atomically({path: b"new"})
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    assert csv_bytes(["a"], [["=1+1"], ["-2.5"], ["x,y"]]).decode().splitlines() == ["a", "'=1+1", "-2.5", '"x,y"']


HEADER = "target,op,dtype,rows,cols,cycles"
ROWS = [(rows, 40.5 + 3 * rows) for rows in (1, 2, 4, 16, 64, 128)]
PLAIN = "\n".join([HEADER, *(f"a2a3,tadd,f32,{rows},64,{cycles}" for rows, cycles in ROWS)]) + "\n"


def test_calibration_finds_a_chips_constants_and_keeps_the_rest(run):
    Path("m.csv").write_text(PLAIN)
    given = run("calibrate m.csv --chip 910B4 --out mine.json --json")
    assert given["errors"]["a2a3 instructions"]["rows"] == 6 and given["errors"]["a2a3 instructions"]["worst"] < 0.02
    mine, shipped = cost.chip("mine.json"), cost.chip("910B4")
    changed = {name: x for name, x in mine.constants.items() if x != shipped.constants[name]}
    assert changed == pytest.approx({"vector_start": 40.5, "binary_repeat": 3}, rel=0.01)
    assert run("cost prelu --chip mine.json --json")["chip"] == "910B4"
    assert "no constants for a5" in run("cost prelu --chip mine.json --target a5", status=2)


def test_cross_validation_never_sees_the_shape_that_it_is_asked_about(run):
    """Twenty twins of one shape are all that shows the cost of a division, so held out they must all be missed."""
    twins = [f"a2a3,tdiv,{dtype},64,128,{cycles}" for dtype, cycles in [("f32", 5000)] * 20]
    Path("m.csv").write_text(PLAIN + "\n".join(twins))
    run("calibrate m.csv --csv rows.csv")
    for row in read_csv("rows.csv")[6:]:
        assert float(row["fitted"]) == pytest.approx(5000, rel=0.01) and float(row["held_out"]) < 600


def test_calibration_on_kernels(run):
    truth = cost.chip("A3").replace(launch=30000, mat_cut_byte=0.02)
    lines = ["kernel,chip,dtype,cores,m,k,n,time_us,provenance,params"]
    for k in (64, 256, 512, 1024, 2048, 3072):
        kernel, arguments = gemm.problem(m=128, k=k, tile_m=64)
        time_us = kernel.on("a2a3").cost(**arguments, chip=truth).time_us
        lines.append(f"gemm,A3,f16,1,128,{k},256,{time_us},hardware,base_mkn=64x64x256")
    lines += ["gemm,A3,f16,1,128,64,256,1,simulator,", "topk,A3,,,,,,5,,", "gemm,A3,f16,1,128,64,256,1,,series=noisy"]
    Path("k.csv").write_text("\n".join(lines))
    given = run("calibrate k.csv --skip series=noisy --out mine.json --json")
    assert list(given["left_out"]) == ["provenance simulator", "topk is no reference kernel", "series=noisy"]
    assert given["errors"]["all kernels"]["worst"] < 0.05
    assert cost.chip("mine.json").constants["launch"] == pytest.approx(30000, rel=0.1)


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.replace(",", ";").replace(".", ",").encode(),
        PLAIN.replace(",", "\t").encode("utf-16"),
        ("Messungen, März;;\n\n" + PLAIN.upper().replace(",", " ; ").replace("\n", "\r\n;;\r\n")).encode("cp1252"),
        ("sep=,\n" + PLAIN.replace(".5\n", ".5,,\n").replace("cycles", '"Cycles",,')).encode("utf-8-sig"),
    ],
)
def test_files_as_spreadsheets_save_them(run, saved):
    Path("saved.csv").write_bytes(saved)
    Path("plain.csv").write_text(PLAIN)
    assert [(x.size("rows"), x.number("cycles")) for x in read_rows(Path("saved.csv"))] == ROWS
    assert run("calibrate saved.csv --folds 2 --json") == run("calibrate plain.csv --folds 2 --json")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "2,5"], 1234),
        (["1.234", "2.5"], 1.234),
        (["1,234", "2.5"], 1234),
        (["1.234,5"], 1234.5),
        (["1 234"], 1234),
        (["1,5E+03"], 1500),
    ],
)
def test_the_decimal_mark_is_the_tables(tmp_path, cells, expected):
    (path := tmp_path / "m.csv").write_text("kernel;time_us\n" + "\n".join(f"gemm;{cell}" for cell in cells))
    assert read_rows(path)[0].number("time_us") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        (HEADER, "no row to fit"),
        (f"{HEADER},Cycles\n", "two columns named cycles"),
        (f"{HEADER}\na2a3,tadd,f32,8,64,fast", "m.csv:2: cycles must be a number above 0, not 'fast'"),
        (f"{HEADER}\na2a3,tadd,f32,8,64,-5", "above 0"),
        (f"{HEADER}\na2a3,tadd,f32,8,64,1e999", "above 0"),
        (f"{HEADER}\na2a3,tadd,f32,8.5,64,5", "whole number"),
        (f"{HEADER}\na2a3,tadd,f32,8,64,5,5", "more cells"),
        (f"{HEADER}\n\na2a3,tplus,f32,8,64,5", "m.csv:3: unknown instruction"),
        (f"{HEADER}\n,tadd,f32,8,64,5", "give a target"),
        (f"{HEADER}\na2a3,tadd,f32,8,64,1.234".replace(",", ";"), "thousands or a fraction"),
    ],
)
def test_bad_measurements_leave_the_old_calibration(run, text, message):
    Path("m.csv").write_text(text)
    Path("old.json").write_text("old")
    assert message in run("calibrate m.csv --out old.json", status=2)
    assert Path("old.json").read_text() == "old"


def test_the_manual_states_the_shipped_calibrations_errors():
    manual = (Path(__file__).parents[2] / "docs/cost.md").read_text(encoding="utf-8")
    stated = re.findall(r"^\| ([\w ]+) \| (\d+) \|" + r" ([\d.]+)% \|" * 4 + "$", manual, re.MULTILINE)
    shipped = json.loads(cost.chips.SHIPPED.read_text())["cross_validated_errors"]
    assert len(stated) == 7
    for group, rows, *percents in stated:
        assert [int(rows), *(float(x) / 100 for x in percents)] == pytest.approx(
            list(shipped[group].values()), abs=6e-4
        )
    median, most = (f"{shipped['all kernels from files'][key]:.0%}" for key in ("median", "nine_in_ten"))
    for page in ("docs/cost.md", "README.md", "README.zh.md"):
        text = (Path(__file__).parents[2] / page).read_text(encoding="utf-8")
        assert f"{median} off" in text or f"为 {median}" in text
        assert f"within {most}" in text or f"不超过 {most}" in text


def test_a_pointer_may_be_null(run):
    Path("k.cpp").write_text("__global__ void k(float* out, int* bias) { out[0] = 1 / !bias; }")
    for word in ("None", "NULL", "nullptr"):
        assert "cycles" in run(f"cost k.cpp out=8xf32 bias={word} --flags=--cce-aicore-arch=dav-c220-vec")
