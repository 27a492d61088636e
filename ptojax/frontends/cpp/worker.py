"""The processes that run a kernel's native code, one core at a time. cc/runtime/worker.cpp is the other end."""

import os
import signal
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from ptojax.errors import PtoError
from ptojax.files import failing_as

BETWEEN_FIELDS, _AFTER_MESSAGE = b"\x1f", b"\x1e"
_DONE = b"done" + BETWEEN_FIELDS
_WAIT_FACTOR = 20
"""A worker that sleeps uses no processor time, so its own timer never stops it. It gets this many times longer."""


class Task(NamedTuple):
    key: bytes
    """Which of the program's kernels."""
    arguments: bytes = b""
    core: tuple[int, int, int, int] = (0, 1, 0, 1)
    """The block and the number of blocks, and the same of sub-blocks."""
    patience: float = 3
    """The seconds of processor time that may pass between two messages."""
    watches_floats: bool = False
    """Whether an invalid operation on floats is a fault."""


class Worker:
    def __init__(self, program: int) -> None:
        """`program` is an open file."""
        self.known_scopes: dict[int, Any] = {}
        """What each `__VEC_SCOPE__` came to, by the number that the process gave it. It has few, and reuses them."""
        with failing_as("cannot start a process for the kernel"):
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    [f"/proc/self/fd/{program}"], stdin=theirs.fileno(), pass_fds=[program]
                )

    def run(self, task: Task) -> Iterator[bytes]:
        """The messages, up to the kernel's return."""
        key, rest = task.key + b"\0", b""
        self._socket.settimeout(task.patience * _WAIT_FACTOR)
        settings = int(task.patience * 1000), task.watches_floats, len(key), len(task.arguments)
        start = struct.pack("=4q4Q", *task.core, *settings)
        self._send(start + key + task.arguments)
        while True:
            *messages, rest = (rest + self._receive()).split(_AFTER_MESSAGE)
            if messages and messages[-1].startswith(_DONE):
                yield from messages[:-1]
                return
            yield from messages

    def answer(self, bits: int | bytes) -> None:
        self._send(bits if isinstance(bits, bytes) else struct.pack("=Q", bits))

    def end(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()

    def _send(self, data: bytes) -> None:
        with suppress(ConnectionError):  # receiving says what became of it
            self._socket.sendall(data, socket.MSG_NOSIGNAL)

    def _receive(self) -> bytes:
        try:
            with suppress(ConnectionError):
                if received := self._socket.recv(1 << 16):
                    return received
            status = self._process.wait(self._socket.gettimeout())
        except (TimeoutError, subprocess.TimeoutExpired):
            raise PtoError(f"the kernel has done nothing for {self._socket.gettimeout():g} seconds") from None
        how = f"by a signal ({signal.strsignal(-status)})" if status < 0 else f"with status {status}"
        raise PtoError(f"the kernel's process ended {how}")


class Workers:
    """A core that pauses keeps its worker. The next core takes over that of one that has finished."""

    def __init__(self, program: bytes) -> None:
        self._idle: list[Worker] = []
        with failing_as("cannot hold the kernel's program in memory"):
            self._file = os.memfd_create("ptojax kernel")
            with open(self._file, "wb", closefd=False) as file:
                file.write(program)

    @contextmanager
    def one(self) -> Iterator[Worker]:
        worker = self._idle.pop() if self._idle else Worker(self._file)
        try:
            yield worker
        except BaseException:
            worker.end()
            raise
        self._idle.append(worker)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().end()
        os.close(self._file)
