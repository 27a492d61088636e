"""The `ptojax` command."""

import json
import subprocess
import sys

import numpy as np
import pytest

from ptojax import bench
from ptojax.bench import sweeps
from ptojax.cli import main

KERNEL_FILE = """\
import ptojax
from ptojax import TLOAD, TPRELU, Tile

print("loading")

@ptojax.kernel
def k(x, top=0):
    a, d = Tile((4, 8), "f32"), Tile((4, 8), "f32")
    TLOAD(a, x[top : top + 4])
    TPRELU(d, a, a, Tile((5, 32), "u8"))

@ptojax.kernel
def broken(x):
    x.nothing

on_a2a3 = k.on("a2a3")
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    # These change the whole process.
    for lasting in ("sweep.base.origins.install_pypto", "cli.bench._reuse_freed_memory"):
        monkeypatch.setattr(f"ptojax.{lasting}", lambda: None)
    (tmp_path / "f.py").write_text(KERNEL_FILE)
    (tmp_path / "syntax.py").write_text("def (:\n")
    (tmp_path / "binary.py").write_bytes(b"\xff\x00\x01")
    (tmp_path / "empty.py").write_text("")
    (tmp_path / "text.npy").write_text("1 2 3")
    np.save(tmp_path / "x.npy", np.ones((6, 8), np.float32))
    np.save(tmp_path / "doubles.npy", np.ones((6, 8)))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-8])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "required: COMMAND"),
        ("swep", "invalid choice: 'swep'"),
        ("sweep tprelu-f16-2048x8", "did you mean tprelu-f"),
        ("sweep abs_sub-i64 nothing", "unknown sweep 'nothing'"),
        ("sweep f.py", "f.py declares no sweep"),
        ("sweep f.pto", "has no reference"),
        ("sweep --out a --export b", "cannot be given together"),
        ("sweep --cases 0", "--cases: must be a whole number from 1"),
        ("sweep --cases -3", "--cases: must be a whole number from 1"),
        ("sweep --cases many", "not 'many'"),
        ("sweep --seed -1", "--seed: must be a whole number from 0 to 4294967295"),
        ("sweep --target a7", "unknown target 'a7'"),
        ("sweep --frobnicate", "unrecognized arguments"),
        ("sweep abs_sub-i64 --target a2a3", "Ascend 950 only"),
        ("sweep tprelu-f16-exhaustive --cases 262145", "only cases 0 to 262143"),
        ("sweep --first 4294967295 --cases 2", "only cases 0 to 4294967295"),
        ("exec", "give a script"),
        ("exec missing.py", "no such file"),
        ("exec --target a7 f.py", "unknown target"),
        ("bench fast", "unknown benchmark 'fast'"),
        ("lower", "required: KERNEL"),
        ("lower conv", "unknown kernel 'conv'"),
        ("lower f.pto", "cannot read 'f.pto'"),
        ("lower prelu --target a7", "unknown target"),
        ("lower prelu --cores 0", "cores must be between 1"),
        ("lower prelu dtype=i32", "must be f16 or f32, not i32"),
        ("lower prelu dtype=f64", "unsupported element type f64"),
        ("lower prelu m=0", "m must be a positive whole number"),
        ("lower prelu m=1 m=2", "m is given twice"),
        ("lower prelu k=1", "no setting 'k'"),
        ("lower prelu m", "expected NAME=VALUE"),
        ("lower abs_sub dtype=i32", "must be f16, f32 or i64"),
        ("lower abs_sub --target a2a3", "Ascend 950 only"),
        ("lower abs_sub-i64 registers=2", "arguments are fixed"),
        ("lower missing.py:k", "No such file"),
        ("lower f.py", "has several kernels"),
        ("lower f.py:other", "has no kernel 'other'; choose f.py:k"),
        ("lower empty.py", "defines no kernel"),
        ("lower syntax.py", "syntax.py:1: SyntaxError"),
        ("lower binary.py", "binary.py"),
        ("lower f.py:k", "missing a required argument: 'x'"),
        ("lower f.py:k x=x.npy top=3", "f.py:9: out-of-bounds error"),
        ("lower f.py:k x=4x9xf32", "src is 4x9"),
        ("lower f.py:k x=-4x8xf32", "cannot be negative"),
        ("lower f.py:k x=doubles.npy", "x: unsupported element type float64"),
        *((f"lower f.py:k x={name}.npy", f"cannot read '{name}.npy'") for name in ("none", "text", "cut", "objects")),
        ("lower f.py:broken x=x.npy", "f.py:14: AttributeError"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(capsys, command, message):
    assert main(command.split()) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert err.count("ptojax: error: ") == 1
    assert message in err
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("command", "mnemonic"),
    [
        ("lower prelu", "vprelu"),
        ("lower prelu m=100 --target a2a3 n=7 --cores 2 dtype=f32", "tsel"),
        ("lower tprelu-f16-2048x16 --target a2a3", "tcmps"),
        ("lower abs_sub dtype=i64", "vsubcs"),
        ("lower f.py:k x=x.npy top=2", "vprelu"),
        ("lower f.py:on_a2a3 x=4x8xf32", "tmul"),
    ],
)
def test_lower(capsys, command, mnemonic):
    assert main(command.split()) == 0
    out = capsys.readouterr().out
    assert out.startswith("// ") and f"pto.{mnemonic} " in out and "pto.tprelu" not in out


def test_list(capsys):
    assert main(["sweep", "--list"]) == 0
    shapes = ["64x64", "64x63", "63x63", "1x16384"]
    names = [f"tprelu-{dtype}-{shape}" for dtype in ("f16", "f32") for shape in shapes]
    names += ["tprelu-f16-2048x16", "tprelu-f32-2048x8", "tprelu-f16-exhaustive"]
    names += ["abs_sub-f16", "abs_sub-f32", "abs_sub-i64"]
    types = "f16 bf16 f32 i8 u8 i16 u16 i32 u32 i64 u64 f8e4m3 f8e5m2 f8e8m0 hif8 f4e2m1 f4e1m2"
    names += [f"full-{dtype}" for dtype in types.split()]
    names += [f"relu-{dtype}" for dtype in ("f32", "f16", "bf16", "i8", "i16", "i32", "i64")]
    table, instructions = capsys.readouterr().out.split("\n\n")
    assert sorted(line.split()[0] for line in table.splitlines()[2:]) == sorted(names)
    assert "tadd" in instructions.split()


def test_a_star_matches_many_names(capsys):
    assert main(["sweep", "full-f4*", "full-f4e2m1", "--list", "--json"]) == 0
    assert [s["name"] for s in json.loads(capsys.readouterr().out)["sweeps"]] == ["full-f4e2m1", "full-f4e1m2"]


def test_a_target_leaves_out_what_it_cannot_run_and_says_so(capsys):
    assert main(["sweep", "--list", "--target", "a2a3", "--json"]) == 0
    out, err = capsys.readouterr()
    assert {(s["name"][:4], *s["targets"]) for s in json.loads(out)["sweeps"]} == {("tpre", "a2a3"), ("relu", "a2a3")}
    assert "leaving out abs_sub-f16" in err


def test_sweep_shows_progress_then_a_table(capsys):
    assert main(["sweep", "abs_sub-f32", "--cases", "1000", "abs_sub-f16"]) == 0
    out, err = capsys.readouterr()
    assert err.splitlines() == ["[1/2] abs_sub-f32", "[2/2] abs_sub-f16"]
    assert out.splitlines()[4].split()[:4] == ["total", "2,000", "6,144,000", "0"]


def test_bench_reports_ratios_and_fails_only_on_wrong_results(capsys, monkeypatch):
    monkeypatch.setitem(bench.BENCHMARKS, "f32", lambda: sweeps.kernel_speed("float32", 8, 8, 2, at_least=10**9))
    assert main(["bench", "f32", "--json"]) == 0
    numpy, floor = json.loads(capsys.readouterr().out)["benchmarks"]
    assert (numpy["ratio"], numpy["meets_target"]) == (numpy["baseline"] / numpy["ours"], False)
    assert floor["ratio"] == floor["ours"] / floor["baseline"]

    monkeypatch.setattr(sweeps, "numpy_prelu", lambda x, s: x * s)
    assert main(["bench", "f32"]) == 1
    assert "WRONG RESULT" in capsys.readouterr().out


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_help_does_not_import_jax():
    code = """
import contextlib, sys
from ptojax.cli import main
for words in (["--help"], ["sweep", "--help"], ["lower", "--help"], ["exec", "-h"], ["bench", "-h"], ["--version"]):
    with contextlib.suppress(SystemExit):
        main(words)
print("jax" in sys.modules)
"""
    assert python(code).splitlines()[-1] == "False"


def test_using_ptojax_leaves_jax_configured_as_it_was():
    code = """
import jax, numpy as np
before = dict(jax.config.values)
from ptojax.kernels.prelu import prelu
x = np.ones((2, 8), np.float32)
prelu(x, x, x), jax.jit(prelu)(x, x, x)
print([name for name, value in before.items() if jax.config.values[name] != value])
"""
    assert python(code) == "[]\n"
