"""The cache of compiled code that the commands keep."""

import os
import subprocess
import sys
import zlib

import pytest

from ptojax.cli import compilation_cache

SCRIPT = """\
import jax
events = []
jax.monitoring.register_event_listener(lambda name, **details: events.append(name.rpartition("/")[2]))
for power in (2, 3, 4):
    jax.jit(lambda x: x**power)(2.0)
print(events.count("cache_hits"), events.count("cache_misses"))
"""
WHOLE = zlib.compress(bytes(range(256)))


def test_damaged_entries_are_replaced_and_whole_ones_used(tmp_path):
    (tmp_path / "s.py").write_text(SCRIPT)
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)

    def hits_and_misses():
        command = [sys.executable, "-m", "ptojax", "exec", "s.py"]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    assert hits_and_misses() == ["0", "3"]
    cut, garbled, _ = (tmp_path / "ptojax").glob("*-cache")
    cut.write_bytes(cut.read_bytes()[:-9])
    garbled.write_bytes(garbled.read_bytes()[::-1])
    assert hits_and_misses() == ["1", "2"]
    assert hits_and_misses() == ["3", "0"]


def test_a_second_run_of_a_kernel_compiles_nothing(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "JAX_EXPLAIN_CACHE_MISSES": "1"}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    command = [sys.executable, "-m", "ptojax", "run", "gemm", "m=128", "k=128", "n=128"]
    first, second = (subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2))
    assert (second.returncode, second.stdout) == (0, first.stdout)
    assert "PERSISTENT COMPILATION CACHE MISS" in first.stderr
    assert "PERSISTENT COMPILATION CACHE MISS" not in second.stderr


@pytest.mark.parametrize("stamp", [b"", b"\xff", b"9" * 20], ids=["empty", "garbage", "from the future"])
@pytest.mark.parametrize("damaged", [b"", WHOLE[:-1], WHOLE[:99] + b"?" + WHOLE[100:]], ids=["empty", "cut", "changed"])
def test_only_damaged_entries_go(tmp_path, stamp, damaged):
    for name, data in {"a-cache": WHOLE, "b-cache": damaged, "notes.txt": b"mine", ".ptojax-checked": stamp}.items():
        (tmp_path / name).write_bytes(data)
    compilation_cache.remove_damaged(tmp_path)
    assert sorted(os.listdir(tmp_path)) == [".ptojax-checked", "a-cache", "notes.txt"]


@pytest.mark.parametrize(("limit", "most"), [("MAX_BYTES", 25), ("MAX_ENTRIES", 2)])
def test_the_entries_used_last_are_kept(tmp_path, monkeypatch, limit, most):
    for name, read_and_written in {"a": (9, 1), "b": (2, 2), "c": (3, 3), "d": (4, 4)}.items():
        (path := tmp_path / f"{name}-cache").write_bytes(bytes(10))
        os.utime(path, read_and_written)
    monkeypatch.setattr(compilation_cache, limit, most)
    compilation_cache.trim(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["a-cache", "d-cache"]


def test_a_folder_that_cannot_be_made_is_one_warning(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    settings = {}
    monkeypatch.setattr("jax.config.update", settings.__setitem__)
    compilation_cache.keep_compiled_code()
    (line,) = capsys.readouterr().err.splitlines()
    assert "will not be kept" in line and "jax_compilation_cache_dir" not in settings
