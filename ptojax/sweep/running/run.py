"""Runs jobs to their end: here or on a cluster, afresh or from where a folder's record left off."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter
from typing import TypeAlias

from ptojax.errors import PtoError
from ptojax.files import failing_as
from ptojax.sweep.base.subject import Job, Subject, Task
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.diagnosing.cases import export
from ptojax.sweep.diagnosing.diagnosis import diagnose
from ptojax.sweep.reporting import page
from ptojax.sweep.reporting.junit import junit
from ptojax.sweep.reporting.outcome import Outcome
from ptojax.sweep.running.cluster import connected, on_workers
from ptojax.sweep.running.units import UnitResult, locally
from ptojax.sweep.storing.fingerprint import fingerprints
from ptojax.sweep.storing.folder import CASES, JUNIT, REPORT, opened, write
from ptojax.sweep.storing.record import Progress

Watcher: TypeAlias = Callable[[int], AbstractContextManager[Callable[[int], None]]]
"""Is entered for each job, by its position, and gives what to tell whenever more of its cases are done."""
SAVE_SECONDS = 1.0


def make_job(subject: Subject, cases: int | None, first: int = 0, seed: int = 0, chunk: int | None = None) -> Job:
    subject.refuse_if_vacuous()
    count = cases or max(min(subject.cases, subject.max_cases - first), 1)
    if first + count > subject.max_cases:
        reach = f"but --first and --cases reach {first + count - 1}"
        raise PtoError(f"{subject.name} has only cases 0 to {subject.max_cases - 1}, {reach}")
    return Job(subject, range(first, first + count), seed, chunk)


def run_jobs(
    jobs: Sequence[Job],
    out: Path | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
    watch: Watcher = lambda position: nullcontext(lambda done: None),
) -> list[Outcome]:
    with ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(connected(scheduler))
        known = stack.enter_context(fingerprints(jobs)) if out or client else [None] * len(jobs)

        def results_of(position: int, task: Task, places: range) -> AbstractContextManager[Iterator[UnitResult]]:
            job = jobs[position]._replace(task=task)
            return on_workers(client, job, known[position], places) if client else locally(job, places, threads)

        def digest(job: Job, count: int) -> int:
            with results_of(jobs.index(job), "digest", range(count)) as results:
                return sum((result.tally for result in results), Tally()).digest

        folder = None if out is None else stack.enter_context(opened(out, jobs, known, digest))
        progress, save = (folder.progress, folder.save) if folder else ([Progress()] * len(jobs), lambda: None)
        cases = cache(lambda: out / CASES if out else _temporary_folder())
        task: Task = "compare and digest" if out else "compare"
        outcomes = []
        for position, (job, stem) in enumerate(zip(jobs, _stems(jobs), strict=True)):
            with watch(position) as advance:
                advance(done := progress[position].tally.cases)
                with results_of(position, task, range(done, len(job.cases))) as results:
                    _follow(results, progress, position, advance, save)
                bad = progress[position].tally.first_bad_case
                found = None if bad is None else diagnose(job, bad, cases() / stem)
            outcomes.append(Outcome(job, progress[position], found))
        if out:
            write(out, {JUNIT: junit(outcomes), REPORT: page.page(outcomes)})
    return outcomes


def _temporary_folder() -> Path:
    with failing_as("cannot make a temporary folder for the failing case"):
        return Path(mkdtemp(prefix="ptojax-"))


def _follow(
    results: Iterator[UnitResult],
    progress: list[Progress],
    position: int,
    advance: Callable[[int], None],
    save: Callable[[], None],
) -> None:
    """The wall time is shared between running and compiling as the units' own times are."""
    before, busy, compiling = progress[position], 1e-9, 0.0
    started = saved = perf_counter()
    try:
        for result in results:
            busy, compiling, wall = busy + result.seconds, compiling + result.compile_seconds, perf_counter() - started
            share = min(compiling / busy, 1)
            times = before.seconds + wall * (1 - share), before.compile_seconds + wall * share
            progress[position] = Progress(progress[position].tally + result.tally, *times)
            advance(result.tally.cases)
            if perf_counter() - saved > SAVE_SECONDS:
                save()
                saved = perf_counter()
    finally:
        save()


def export_jobs(jobs: Sequence[Job], folder: Path) -> list[Path]:
    """Each case to a new folder of its own, without running the kernel."""
    named = zip(jobs, _stems(jobs), strict=True)
    planned = [(job, case, folder / f"{stem}-{case}") for job, stem in named for case in job.cases]
    if taken := next((path for _, _, path in planned if path.exists()), None):
        raise PtoError(f"{taken} already exists; choose another folder")
    for job, case, path in planned:
        variant = job.subject.variant_of(case)
        inputs = variant.draw(job.seed, case)
        export(path, variant, inputs, variant.expected(inputs))
    return [path for _, _, path in planned]


def _stems(jobs: Sequence[Job]) -> list[str]:
    """The sweeps' names, made fit for files, and different even where case is ignored."""
    stems = [re.sub(r"[^\w.-]+", "_", job.subject.name)[:60].strip("._-") or "sweep" for job in jobs]
    repeats = Counter(stem.casefold() for stem in stems)
    return [stem if repeats[stem.casefold()] == 1 else f"{stem}+{number}" for number, stem in enumerate(stems, 1)]
