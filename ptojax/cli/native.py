"""What `ptojax exec` gives native code: a device, and a compiler under the vendor's name."""

import os
import shlex
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ptojax.cc.building import scratch_folder
from ptojax.cc.compiler import STAND_IN
from ptojax.errors import PtoError
from ptojax.files import failing_as
from ptojax.frontends.cpp.device import Device
from ptojax.frontends.cpp.server import Server
from ptojax.targets import find_target
from ptojax.trace.trace import Trace


@contextmanager
def native_device(
    target: str | None, inspect: Callable[[Trace], None] | None, failures: list[BaseException]
) -> Iterator[None]:
    """What goes wrong on the device is printed, and added to `failures`."""

    def report(error: BaseException, is_local: bool) -> None:
        failures.append(error)
        if isinstance(error, PtoError):
            print(f"ptojax: error: {error}", file=sys.stderr, flush=True)
        else:
            traceback.print_exception(error)

    device = Device(None if target is None else find_target(target), inspect)
    with scratch_folder() as folder, Server(device, report).serving():
        (stand_in := folder / STAND_IN).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m ptojax cc "$@"\n')
        stand_in.chmod(0o700)
        os.environ["PATH"] = os.pathsep.join([str(folder), *os.get_exec_path()])
        yield


def run_program(command: Sequence[str]) -> int:
    """Its exit status, as a shell gives it."""
    program = os.path.abspath(command[0]) if Path(command[0]).is_file() else command[0]
    with failing_as(f"cannot run {command[0]!r}"):
        status = subprocess.run([program, *command[1:]]).returncode
    return 128 - status if status < 0 else status
