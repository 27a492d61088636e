"""Runs jobs to their end: here or on a cluster, afresh or from where a folder's record left off."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter
from typing import TypeAlias

from ptojax.errors import PtoError
from ptojax.files import failing_as
from ptojax.sweep.base.subject import MOST_SAVED, Job, Subject
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.diagnosing.cases import export
from ptojax.sweep.diagnosing.diagnosis import diagnose
from ptojax.sweep.reporting import page
from ptojax.sweep.reporting.junit import junit
from ptojax.sweep.reporting.outcome import Outcome
from ptojax.sweep.running.cluster import connected, on_workers
from ptojax.sweep.running.units import Runner, UnitResult, locally
from ptojax.sweep.storing.fingerprint import Fingerprint, fingerprints
from ptojax.sweep.storing.folder import CASES, JUNIT, REPORT, case_stem, opened, remove_cases, stems_of, write
from ptojax.sweep.storing.record import Entry, Progress, entry_for
from ptojax.sweep.storing.resuming import Probes

Watcher: TypeAlias = Callable[[int], AbstractContextManager[Callable[[int], None]]]
"""Is entered for each job, by its position, and gives what to tell whenever more of its cases are done."""
SAVE_SECONDS, _PATIENT_SECONDS = 1.0, 15.0
_UNITS_PER_SUM = 256
"""Adding to a tally of many variants is slow, so units are first added to each other."""


def make_job(
    subject: Subject,
    cases: int | None,
    first: int = 0,
    seed: int = 0,
    chunk: int | None = None,
    keeps_going: bool = False,
) -> Job:
    subject.refuse_if_vacuous()
    count = cases or max(min(subject.cases, subject.max_cases - first), 1)
    if first + count > subject.max_cases:
        reach = f"but --first and --cases reach {first + count - 1}"
        raise PtoError(f"{subject.name} has only cases 0 to {subject.max_cases - 1}, {reach}")
    return Job(subject, range(first, first + count), seed, chunk, keeps_going=keeps_going)


def run_jobs(
    jobs: Sequence[Job],
    out: Path | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
    watch: Watcher = lambda position: nullcontext(lambda done: None),
    check: bool = False,
    fresh: bool = False,
) -> list[Outcome]:
    with ExitStack() as stack:
        executor = _Executor(stack, scheduler, threads)
        if out:
            folder = stack.enter_context(opened(out, jobs, executor, fresh))
            entries, save = folder.entries, folder.save
        else:
            known = executor.fingerprints(jobs) if scheduler is not None else [None] * len(jobs)
            entries, save = list(map(entry_for, jobs, known)), lambda: None
        cases = cache(lambda: out / CASES if out else _temporary_folder())
        outcomes = []
        for position, stem in enumerate(stems_of([job.subject.name for job in jobs])):
            entry = entries[position]
            job = jobs[position]._replace(task="compare and digest" if out else "compare", stages=entry.stages)
            with watch(position) as advance:
                advance(done := entry.progress.done)
                with executor.results(job, entry.fingerprint, range(done, len(job.cases))) as results:
                    _follow(results, entries, position, advance, save)
                progress, checked = entries[position].progress, None
                if check or job.subject.is_checked:
                    checked = executor.total(job._replace(task="check"), entry.fingerprint, len(job.cases))
                first, groups = diagnose(job, progress.tally, lambda number: cases() / case_stem(stem, number))  # noqa: B023
            if out:  # an earlier run in this folder may have had other groups
                saved = {at for at, x in enumerate(groups, 1) if x.get("mismatch", first) is not first}
                remove_cases(out, stem, {*range(1, MOST_SAVED + 1)} - saved)
            outcomes.append(Outcome(job, progress, first, groups, checked))
        if out:
            write(out, {JUNIT: junit(outcomes), REPORT: page.page(outcomes)})
    return outcomes


class _Executor(Probes):
    """Runs jobs on this machine's threads, or on a cluster, for as long as `stack` is open."""

    def __init__(self, stack: ExitStack, scheduler: str | None, threads: int | None) -> None:
        self._stack, self._threads = stack, threads
        self._client = None if scheduler is None else stack.enter_context(connected(scheduler))

    def results(
        self, job: Job, known: Fingerprint | None, places: range
    ) -> AbstractContextManager[Iterator[UnitResult]]:
        return on_workers(self._client, job, known, places) if self._client else locally(job, places, self._threads)

    def total(self, job: Job, known: Fingerprint | None, count: int) -> Tally:
        with self.results(job, known, range(count)) as results:
            return sum((result.tally for result in results), Tally())

    def fingerprints(self, jobs: Sequence[Job]) -> list[Fingerprint | None]:
        return self._stack.enter_context(fingerprints(jobs))

    def alone(self, job: Job, case: int) -> Tally:
        with closing(Runner(job)) as runner:
            return runner.run(range(case, case + 1)).tally


def _temporary_folder() -> Path:
    with failing_as("cannot make a temporary folder for the failing case"):
        return Path(mkdtemp(prefix="ptojax-"))


def _follow(
    results: Iterator[UnitResult],
    entries: list[Entry],
    position: int,
    advance: Callable[[int], None],
    save: Callable[[], None],
) -> None:
    """The wall time is shared between running and compiling as the units' own times are."""
    entry, busy, compiling = entries[position], 1e-9, 0.0
    sums = entry.progress, Progress()  # one value, which Ctrl-C cannot leave half changed
    started = perf_counter()

    def save_sums() -> float:
        """Returns when to do it again. A large record is written less often."""
        now, share = perf_counter(), min(compiling / busy, 1)
        times = Progress(seconds=(now - started) * (1 - share), compile_seconds=(now - started) * share)
        entries[position] = entry._replace(progress=sums[0] + (sums[1] + times))
        save()
        return perf_counter() + SAVE_SECONDS * max(1, 10 * (perf_counter() - now))

    try:
        due, has_told = started + SAVE_SECONDS, False
        for count, result in enumerate(results, 1):
            busy, compiling = busy + result.seconds, compiling + result.compile_seconds
            latest = sums[1] + Progress(result.tally, result.places, programs=result.programs)
            sums = (sums[0], latest) if count % _UNITS_PER_SUM else (sums[0] + latest, Progress())
            advance(result.places)
            if not has_told and perf_counter() > started + _PATIENT_SECONDS:
                has_told = _tell_of_error(entries[position])
            due = save_sums() if perf_counter() > due else due
    finally:
        save_sums()


def _tell_of_error(entry: Entry) -> bool:
    """Nobody should wait for the end of a long run to learn of a typing error."""
    if errors := entry.progress.tally.errors:
        first = min(errors.values(), key=lambda x: x.first_case)
        message = first.details["message"].splitlines()[0]
        print(f"{entry.request['name']} goes on after an error in case {first.first_case}: {message}", file=sys.stderr)
    return bool(errors)


def export_jobs(jobs: Sequence[Job], folder: Path) -> list[Path]:
    """Each case to a new folder of its own, without running the kernel."""
    named = zip(jobs, stems_of([job.subject.name for job in jobs]), strict=True)
    planned = [(job, case, folder / f"{stem}-{case}") for job, stem in named for case in job.cases]
    if taken := next((path for _, _, path in planned if path.exists()), None):
        raise PtoError(f"{taken} already exists; choose another folder")
    for job, case, path in planned:
        variant = job.subject.variant_of(case)
        inputs = variant.draw(job.seed, case)
        export(path, variant, inputs, variant.expected(inputs))
    return [path for _, _, path in planned]
