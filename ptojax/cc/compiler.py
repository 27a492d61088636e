"""Finds the machine's C++ compiler, and runs it."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ptojax.errors import PtoError
from ptojax.files import failing_as

STAND_IN = "bisheng"
_AT_A_LIMIT = re.compile(  # at the start of a line, so not in a quote of the source
    r"^(\S+: )?(LLVM ERROR: )?(out of memory|virtual memory exhausted|terminate called .*bad_alloc)"
    r"|^\S+[^\d\s]: .*(signal terminated program|terminated with signal)",
    re.MULTILINE,
)


class Limits(NamedTuple):
    seconds: int  # of processor time
    gib: int


class Compiler(NamedTuple):
    command: tuple[str, ...]
    version: str

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version

    @property
    def is_zig(self) -> bool:
        return Path(self.command[0]).name == "zig"

    def _line(self, arguments: Sequence[str]) -> list[str]:
        """Zig turns checks of its own on, unless it is told not to."""
        return [*self.command, *["-fno-sanitize=undefined"] * self.is_zig, *arguments]

    def run(self, arguments: Sequence[str], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
        return _run(self._line(arguments), folder)

    def run_within(
        self, limits: Limits, job: str, arguments: Sequence[str], folder: Path | None = None
    ) -> subprocess.CompletedProcess[str]:
        """The shell sets the limits, as the processes that g++ starts inherit them."""
        memory = "" if self.is_zig else f"ulimit -v {limits.gib << 20};"  # Zig reserves a stack for each processor
        limiting = f'ulimit -t {limits.seconds}; {memory} exec "$@"'
        line = self._line([*["-fno-crash-diagnostics"] * self.is_clang, *arguments])
        done = _run(["/bin/sh", "-c", limiting, "sh", *line], folder)
        if done.returncode < 0 or (done.returncode and _AT_A_LIMIT.search(done.stderr)):
            raise PtoError(f"{job} takes more than {limits.seconds} seconds or {limits.gib} GiB")
        return done

    def link(self, arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
        """Zig spends a minute on building its C++ runtime, once, so it first tries to do without."""
        if self.is_zig:
            bare = self._replace(command=(self.command[0], "cc", "-rtlib=none", "-Wl,-z,defs"))
            if not (done := bare.run(arguments)).returncode:
                return done
        return self.run(arguments)


def find_compiler() -> Compiler:
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        raise PtoError("C++ kernels need Linux on x86-64 or Arm64; elsewhere, use a container or WSL")
    with failing_as("cannot read $CXX", ValueError):
        named = shlex.split(os.environ.get("CXX", ""))
    if named and Path(named[0]).name != STAND_IN:
        if not (program := shutil.which(named[0])):
            raise PtoError(f"$CXX is {os.environ['CXX']!r}, but there is no such program")
        command = os.path.abspath(program), *named[1:]
    elif program := shutil.which("clang++") or shutil.which("g++"):
        command = (os.path.abspath(program),)
    elif (package := find_spec("ziglang")) and package.origin:
        command = str(Path(package.origin).with_name("zig")), "c++"
    else:
        raise PtoError("C++ kernels need a compiler: install clang++ or g++, or ptojax's extra 'cpp', which brings one")
    return Compiler(command, _version(command, os.stat(command[0]).st_mtime_ns))


@lru_cache(maxsize=8)
def _version(command: tuple[str, ...], modified: int) -> str:
    asked = _run([*command, "--version"], None)
    if asked.returncode:
        raise PtoError(f"{shlex.join(command)} does not work as a C++ compiler: {asked.stderr.strip()[:300]}")
    return asked.stdout


def _run(command: Sequence[str], folder: Path | None) -> subprocess.CompletedProcess[str]:
    """Its messages are read, so they must be in English."""
    with failing_as(f"cannot run {command[0]}", ValueError):
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )
