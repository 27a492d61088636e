"""What `ptojax exec` gives native code: a device, and a toolkit whose compiler is `ptojax cc`."""

import os
import shlex
import subprocess
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ptojax.cc.building import scratch_folder
from ptojax.cc.compiler import STAND_IN
from ptojax.errors import PtoError
from ptojax.files import failing_as
from ptojax.frontends.asm.hosted import launch_from_host
from ptojax.frontends.cpp.device import Device
from ptojax.frontends.cpp.server import Server
from ptojax.shim.storages import PENDING, storage_at
from ptojax.targets import find_target


@contextmanager
def native_device(target: str | None, failures: list[BaseException]) -> Iterator[None]:
    """What goes wrong on the device is raised in a script that uses torch. Otherwise it is printed, and in `failures`.

    PyPTO Pro needs none of this, so a script runs even where it cannot be had.
    """

    def report(error: BaseException, is_local: bool = False) -> None:
        if is_local and "torch" in sys.modules:
            PENDING.append(error)
            return
        failures.append(error)
        if isinstance(error, PtoError):
            print(f"ptojax: error: {error}", file=sys.stderr, flush=True)
        else:
            traceback.print_exception(error)

    device = Device(launch_from_host, None if target is None else find_target(target), storage_at)
    with ExitStack() as stack:
        try:
            if sys.platform == "linux":
                with failing_as("cannot serve as a device"):
                    folder = stack.enter_context(scratch_folder())
                    stack.enter_context(Server(device, report).serving(folder))
                    _install_toolkit(folder)
        except PtoError as error:
            print(f"ptojax: warning: C++ will not run: {error}", file=sys.stderr)
        try:
            yield
        finally:
            while PENDING:
                report(PENDING.pop(0))


def _install_toolkit(folder: Path) -> None:
    (folder / "bin").mkdir()
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m ptojax cc "$@"\n'
    (folder / "bin" / STAND_IN).write_bytes(os.fsencode(script))
    (folder / "bin" / STAND_IN).chmod(0o700)
    os.environ["PATH"] = os.pathsep.join([str(folder / "bin"), *os.get_exec_path()])
    os.environ["ASCEND_HOME_PATH"] = os.environ["ASCEND_TOOLKIT_HOME"] = str(folder)


def run_program(command: Sequence[str]) -> int:
    """Its exit status, as a shell gives it."""
    program = os.path.abspath(command[0]) if Path(command[0]).is_file() else command[0]
    with failing_as(f"cannot run {command[0]!r}"):
        status = subprocess.run([program, *command[1:]]).returncode
    return 128 - status if status < 0 else status
