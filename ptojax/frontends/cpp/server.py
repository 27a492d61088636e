"""Answers the requests of cc/runtime/host.cpp: those of this process by a call, and those of others on a socket."""

import ctypes
import os
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from ptojax.errors import PtoError
from ptojax.frontends.cpp.device import Device

_HEADER, _POINTERS = struct.Struct("=10Q"), struct.Struct("=6Q")
_FAILURE = 500001
_VARIABLES = "PTOJAX_DEVICE", "PTOJAX_DEVICE_CALLBACK"


class _Action(IntEnum):
    ALLOCATE, RELEASE, UPLOAD, DOWNLOAD, COPY, FILL, LAUNCH, SYNCHRONISE = range(8)


class Server:
    """A launch gives no status, so its failure is reported as it happens and fails the next synchronisation too."""

    def __init__(self, device: Device, report: Callable[[BaseException, bool], None]) -> None:
        """`report` is also told whether the request came from this process."""
        self._device, self._report, self._turn = device, report, threading.RLock()
        self._has_failed_launch = False

    @contextmanager
    def serving(self, folder: Path) -> Iterator[None]:
        """Meanwhile the environment says where the device is. Only this user may enter `folder`."""
        server = self

        class Connection(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                with suppress(ConnectionError):
                    while len(header := self.rfile.read(_HEADER.size)) == _HEADER.size:
                        fields = _HEADER.unpack(header)
                        parts = [self.rfile.read(size) for size in fields[4:9]]
                        if tuple(map(len, parts)) == fields[4:9]:
                            status, reply = server._answer(fields[:4], parts, is_local=False)
                            self.wfile.write(struct.pack("=i", status) + reply)

        callback, handle = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(self._called), os.open(folder, os.O_RDONLY)
        path = f"/proc/{os.getpid()}/fd/{handle}/device"  # a socket's path must be short, whatever the folder's is
        with socketserver.ThreadingUnixStreamServer(path, Connection) as listener:
            listener.daemon_threads = True
            threading.Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
            outer = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
            os.environ["PTOJAX_DEVICE"] = path
            os.environ["PTOJAX_DEVICE_CALLBACK"] = f"{os.getpid()}:{ctypes.cast(callback, ctypes.c_void_p).value:#x}"
            try:
                yield
            finally:
                for name in _VARIABLES:
                    os.environ.pop(name, None)
                os.environ.update(outer)
                listener.shutdown()
                os.close(handle)

    def _called(self, request: int) -> int:
        fields = _HEADER.unpack(ctypes.string_at(request, _HEADER.size))
        *starts, destination = _POINTERS.unpack(ctypes.string_at(request + _HEADER.size, _POINTERS.size))
        parts = [
            ctypes.string_at(start, size) if size else b"" for start, size in zip(starts, fields[4:9], strict=True)
        ]
        status, reply = self._answer(fields[:4], parts, is_local=True)
        ctypes.memmove(destination, reply, len(reply))
        return status

    def _answer(self, request: Sequence[int], parts: Sequence[bytes], is_local: bool) -> tuple[int, bytes]:
        with self._turn:
            if request[0] == _Action.SYNCHRONISE:
                has_failed, self._has_failed_launch = self._has_failed_launch, False
                return _FAILURE * has_failed, b""
            try:
                return 0, self._carry_out(request, parts)
            except BaseException as error:  # nothing can be raised through the host's native code
                self._has_failed_launch |= request[0] == _Action.LAUNCH
                self._report(error, is_local)
                return _FAILURE, b""

    def _carry_out(self, request: Sequence[int], parts: Sequence[bytes]) -> bytes:
        device, (action, first, second, size) = self._device, request
        if action in (_Action.UPLOAD, _Action.DOWNLOAD) and (count := size or len(parts[0])) > second:
            raise PtoError(f"aclrtMemcpy is to copy {count} bytes into room for {second}")
        match action:
            case _Action.ALLOCATE:
                return struct.pack("=Q", device.allocate(first))
            case _Action.RELEASE if first:
                device.release(first)
            case _Action.UPLOAD if parts[0]:
                device.bytes_at(first, len(parts[0]))[:] = np.frombuffer(parts[0], np.uint8)
            case _Action.DOWNLOAD if size:
                return device.bytes_at(first, size).tobytes()
            case _Action.COPY:
                device.bytes_at(first, size)[:] = device.bytes_at(second, size)
            case _Action.FILL:
                device.bytes_at(first, size)[:] = second
            case _Action.LAUNCH:
                image, key, site, arguments, sizes = parts
                ends = accumulate(memoryview(sizes).cast("Q"), initial=0)
                device.launch(image, key, site, first, [arguments[start:end] for start, end in pairwise(ends)])
        return b""
