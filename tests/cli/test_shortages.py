"""Commands on a machine that lacks memory or disk space, or whose standard streams fail."""

import errno
import io
import os
import subprocess
import sys
import threading
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from ptojax.cli import exec as exec_command
from ptojax.cli import main

KERNEL = """\
from ptojax import TLOAD, TPRINT, TSTORE, Tile, kernel

@kernel
def k(x, out, size=0):
    bytearray(size)
    t = Tile((1, 8), "f32")
    TLOAD(t, x)
    TPRINT(t)
    TSTORE(out, t[0])  # 写回
"""
TENSORS = ["x=zeros:1x8xf32", "out=zeros:1x8xf32"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and ulimit -v")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("ptojax.sweep.base.origins.install_pypto", lambda: None)  # it changes the whole process
    Path("faulty.py").write_text(KERNEL, encoding="utf-8")
    Path("k.py").write_text(KERNEL.replace("t[0]", "t"), encoding="utf-8")


def shell(line, before=""):
    done = subprocess.run(["sh", "-c", f'{before} exec "$0" -m ptojax {line}', sys.executable], capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode().splitlines()


def raising(error):
    def action():
        raise error

    return action


def start_a_vast_thread():
    usual = threading.stack_size(1 << 60)
    try:
        threading.Thread().start()
    finally:
        threading.stack_size(usual)


@pytest.mark.parametrize(
    ("action", "lack"),
    [
        (lambda: np.empty(1 << 60, np.uint8), "memory"),
        (lambda: jnp.zeros((1 << 30, 1 << 20), jnp.uint8).block_until_ready(), "memory"),
        (start_a_vast_thread, "memory"),
        (raising(OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))), "memory"),
        (raising(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))), "disk space"),
    ],
    ids=["numpy", "xla", "thread", "system call", "disk"],
)
def test_a_shortage_in_a_script_is_one_line(action, lack, monkeypatch, capsys):
    monkeypatch.setattr("runpy.run_path", lambda *args, **kwargs: action())
    monkeypatch.setattr(exec_command, "run", lambda options: exec_command._run_code(["k.py"], is_module=False))
    assert main(["exec", "k.py"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"ptojax: error: out of {lack}")


def test_a_fault_of_our_own_is_not_taken_for_a_shortage(monkeypatch):
    monkeypatch.setattr("ptojax.cli.isa.run", lambda options: raising(RuntimeError("a bug"))())
    with pytest.raises(RuntimeError, match="a bug"):
        main(["isa"])


@pytest.mark.parametrize("command", ["run", "check", "lower", "cost"])
def test_a_kernel_that_runs_out_of_memory_is_not_blamed(command, capsys):
    size = ["--grid", f"size=0,{1 << 60}"] if command == "cost" else [f"size={1 << 60}"]
    assert main([command, "k.py", *TENSORS, *size]) == 2
    assert capsys.readouterr().err == "ptojax: error: out of memory\n"


@on_linux
def test_too_little_address_space_for_jax():
    status, _, (line,) = shell("run prelu", before="ulimit -v 400000;")
    assert status == 2 and "raise ulimit -v" in line


@on_linux
@pytest.mark.parametrize("buffering", [1, 1 << 20], ids=["at a write", "at the last flush"])
@pytest.mark.parametrize("words", [["--help"], ["--version"], ["isa"], ["run", "k.py", *TENSORS]], ids=lambda x: x[0])
def test_a_full_standard_output(words, buffering, monkeypatch, capsys):
    with open("/dev/full", "w", buffering) as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        assert main(words) == 2
    assert capsys.readouterr().err == "ptojax: error: cannot write to standard output: No space left on device\n"


@on_linux
@pytest.mark.parametrize(
    ("line", "complaints"), [("--help >/dev/full", 1), ("--help >&-", 1), ("swep 2>/dev/full", 0), ("swep 2>&-", 0)]
)
def test_python_adds_nothing_as_it_exits(line, complaints):
    status, out, err = shell(line)
    assert (status, out, len(err)) == (2, "", complaints)


def test_a_closed_stream_that_is_not_needed_does_no_harm(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert main(["isa", "tadd"]) == 0


def test_a_table_into_a_closed_pipe_ends_quietly(monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(["isa"]) == 141
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_narrow_streams_get_escapes(encoding, monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), encoding))
    assert main(["cost", "k.py", *TENSORS]) == 0
    assert main(["check", "faulty.py", *TENSORS]) == 2
    assert all(rb"# \u5199\u56de" in stream.buffer.getvalue() for stream in (sys.stdout, sys.stderr))


@on_linux
@pytest.mark.parametrize("suffix", ["npy", "bin"])
def test_even_a_small_result_notices_a_full_disk(suffix, capsys):
    import resource

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        status = main(["run", "prelu", "m=8", "n=64", "dtype=f32", "--out", "o", "--format", suffix])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert status == 2 and "cannot write" in capsys.readouterr().err and not os.listdir("o")
