"""`Sweep`, with which users declare and run their own."""

from os import PathLike
from pathlib import Path
from typing import TypedDict, Unpack

from ptojax.errors import PtoError
from ptojax.sweep.base.subject import MAX_CASES, setting_text
from ptojax.sweep.declaring.declaration import Declaration, integer_within
from ptojax.sweep.declaring.subject import UserSubject
from ptojax.sweep.reporting.outcome import Outcome
from ptojax.sweep.running.run import make_job, run_jobs


class _RunOptions(TypedDict, total=False):
    first: int
    out: str | PathLike[str] | None
    scheduler: str | None
    threads: int | None
    chunk: int | None
    keep_going: bool
    check: bool
    fresh: bool


class Sweep(Declaration):
    """Generated cases for a kernel, and the reference that its results must match.

    kernel: a `Kernel`, or a function of some of the axes that returns one.
    reference: a function that takes any of the kernel's arguments and the axes by name, and returns the output, or
        several as a dict or a tuple. Or another `Kernel`, or the name of a target to run this one on.
    arguments: the kernel's by name, each an `Input`, an `Output` or a constant. Or a function of some of the axes that
        returns them. An axis named like one of the kernel's other parameters is passed to it.
    axes: the values of each. Cases take all their combinations in turn.
    targets: where the kernel runs; by default on its own target.
    lowered: run the lowering on each target too.
    ulps, rtol, atol: a lane passes within `ulps`, or within `atol + rtol * abs(reference)`. By default bits must agree.
    nan_bits: hold NaNs to the reference's bits too. By default any NaN equals another.
    library: the arrays that a reference function takes: "numpy" (the default), "torch" or "jax", which compiles it.
    cases: how many to run by default; 1,024, or one for each combination if that is more.
    name: in reports; by default that of its variable in a file, or else the kernel's.
    check: check each distinct trace too. An error that this finds fails the sweep.
    skip: a function of some of the axes and `target`, a target's name, which is true for what to leave out.
    """

    def run(
        self,
        cases: int | None = None,
        seed: int = 0,
        *,
        first: int = 0,
        out: str | PathLike[str] | None = None,
        scheduler: str | None = None,
        threads: int | None = None,
        chunk: int | None = None,
        keep_going: bool = False,
        check: bool = False,
        fresh: bool = False,
    ) -> Outcome:
        """Run it, with the options of `ptojax sweep`. The outcome prints, and in a notebook shows, as a report.

        An error in any case is raised, unless `keep_going` has it counted in the outcome, as the command does.
        """
        for name, given in (("keep_going", keep_going), ("check", check), ("fresh", fresh)):
            if not isinstance(given, bool):
                raise PtoError(f"{name} must be True or False, not {given!r}")
        if fresh and out is None:
            raise PtoError("fresh=True replaces the results in a folder, so it needs out=")
        cases, threads, chunk = (
            None if given is None else integer_within(name, given, 1, most)
            for name, given, most in (("cases", cases, MAX_CASES), ("threads", threads, 4096), ("chunk", chunk, 2**20))
        )
        first, seed = integer_within("first", first, 0, MAX_CASES - 1), integer_within("seed", seed, 0, 2**32 - 1)
        job = make_job(UserSubject(self), cases, first, seed, chunk, keep_going)
        return run_jobs([job], None if out is None else Path(out), scheduler, threads, check=check, fresh=fresh)[0]

    def verify(self, cases: int | None = None, seed: int = 0, **options: Unpack[_RunOptions]) -> None:
        """As `run`, but a sweep that fails raises an `AssertionError` that holds the report."""
        __tracebackhide__ = True
        if not (outcome := self.run(cases, seed, **options)):
            raise AssertionError(str(outcome))

    def __repr__(self) -> str:
        return f"<Sweep of {self._name or setting_text(self._kernel)}>"
