"""Sweeps that are stopped, starved or far too large."""

import errno
import gc
import signal
import threading
import time
import weakref
from itertools import count

import numpy as np
import pytest

from ptojax import Input, PtoError, Sweep
from ptojax.cli import main
from ptojax.sweep.declaring.subject import UserSubject
from ptojax.sweep.running import run
from support.sweeps import __file__ as SUPPORT
from support.sweeps import arguments, by_maximum, prelu_plus_one, right


def test_ctrl_c_stops_a_reference_that_never_ends(ctrl_c):
    before, spins = set(threading.enumerate()), count()

    def endless(x):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while next(spins) < 10**8:
            pass

    with pytest.raises(KeyboardInterrupt):
        Sweep(right, endless, arguments()).run(1)
    assert next(spins) < 10**8 and set(threading.enumerate()) <= before


def test_ctrl_c_waits_for_a_thread_that_was_being_started(monkeypatch):
    before, start, is_running = set(threading.enumerate()), threading.Thread.start, threading.Event()

    def interrupted_start(thread):
        start(thread)
        assert is_running.wait(60)
        raise KeyboardInterrupt

    def slow(x):
        is_running.set()
        time.sleep(0.2)

    monkeypatch.setattr(threading.Thread, "start", interrupted_start)
    with pytest.raises(KeyboardInterrupt):
        Sweep(right, slow, arguments()).run(1)
    assert set(threading.enumerate()) <= before


def test_a_thread_that_cannot_start_is_an_error(monkeypatch, capsys):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert main(["sweep", f"{SUPPORT}:passing"]) == 2 and "start" in capsys.readouterr().err.splitlines()[-1]


def test_running_out_of_memory_is_no_mismatch(monkeypatch, capsys):
    monkeypatch.setattr("ptojax.sweep.declaring.variant.count", lambda *_: np.empty(1 << 60, np.uint8))
    assert main(["sweep", f"{SUPPORT}:passing"]) == 2 and "out of memory" in capsys.readouterr().err


def test_no_room_for_the_failing_case_is_an_error(monkeypatch):
    def full(prefix):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(run, "mkdtemp", full)
    with pytest.raises(PtoError, match=r"temporary folder.*No space left"):
        Sweep(by_maximum, prelu_plus_one, arguments()).run(1)


def test_a_sweep_keeps_only_so_many_of_the_kernels_that_it_makes():
    alive = weakref.WeakSet()

    def kernel(size):
        alive.add(made := right.on("a5"))
        return made

    subject = UserSubject(Sweep(kernel, prelu_plus_one, arguments(), axes={"size": range(500)}))
    for number in range(500):
        subject.variant(number)
    gc.collect()
    assert 0 < len(alive) < 100


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Input(4, "i32").choice(range(10**12)), "at most 1,048,576 numbers"),
        (lambda: Sweep(right, right, {}, axes={f"a{n}": range(60_000) for n in range(9999)}), "axes up to a1 have"),
        (lambda: Sweep(right, right, {}).run(10**30), "cases must be from 1 to 4294967296"),
    ],
)
def test_what_is_far_too_large_is_refused(make, message):
    with pytest.raises(PtoError, match=message):
        make()


def test_bounds_that_python_calls_equal_keep_their_own_tables():
    tables = [Input(4, "f32").uniform(-1, high)._distribution._values for high in (0.0, -0.0)]
    assert [bool(np.signbit(table[-1])) for table in tables] == [False, True]
