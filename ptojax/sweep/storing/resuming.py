"""Decides whether stored results still stand."""

import sys
from collections.abc import Sequence
from itertools import chain
from typing import Protocol

from ptojax.errors import listing
from ptojax.sweep.base.subject import Job
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.builtin.instructions import current_name
from ptojax.sweep.builtin.subject import instruction_of
from ptojax.sweep.storing import corrections
from ptojax.sweep.storing.fingerprint import Fingerprint
from ptojax.sweep.storing.record import Entry, entry_for

_DIFFERENCES = {"name": "another sweep", "targets": "a run on other targets", "seed": "a run with another seed"}


class Probes(Protocol):
    """Ways to see what sweeps now do."""

    def fingerprints(self, jobs: Sequence[Job]) -> list[Fingerprint | None]: ...

    def total(self, job: Job, known: Fingerprint | None, count: int) -> Tally:
        """Of the first so many cases in the order of its units."""

    def alone(self, job: Job, case: int) -> Tally: ...


class AnotherRun(Exception):
    """The stored results are of something else, which this describes."""


def resumed(stored: Sequence[Entry], jobs: Sequence[Job], probes: Probes) -> list[Entry]:
    """The jobs' entries, with the stored progress wherever that stands. A job may have more cases than it had."""
    requested = [entry_for(job, None) for job in jobs]
    stored = _lined_up(stored, requested, jobs)
    _require_alike(stored, requested)
    earlier = [job._replace(cases=old.cases, stages=old.stages) for job, old in zip(jobs, stored, strict=True)]
    # A fingerprint covers the variants that the cases reach, and more cases may reach more.
    pairs = enumerate(zip(earlier, jobs, strict=True))
    narrower = {at: then for at, (then, job) in pairs if len(then.cases) < min(len(job.cases), job.subject.variants)}
    known = probes.fingerprints([*jobs, *narrower.values()])
    fresh = list(map(entry_for, jobs, known))
    comparable = dict(enumerate(known)) | dict(zip(narrower, known[len(jobs) :], strict=True))
    reasons = _corrected(stored, earlier)
    reasons = [x or _reason_to_rerun(stored[at], comparable[at], earlier[at], probes) for at, x in enumerate(reasons)]
    for reason in dict.fromkeys(filter(None, reasons)):
        names = (job.subject.name for job, own in zip(jobs, reasons, strict=True) if own == reason)
        print(f"running {listing(names, 'and')} again from the start: {reason}", file=sys.stderr, flush=True)
    each = zip(stored, fresh, reasons, strict=True)
    return [_restarted(old, new) if reason else _continued(old, new) for old, new, reason in each]


def _require_alike(stored: Sequence[Entry], requested: Sequence[Entry]) -> None:
    if len(stored) != len(requested):
        raise AnotherRun("another set of sweeps")
    for key, difference in _DIFFERENCES.items():
        for old, new in zip(stored, requested, strict=True):
            if old.request[key] != new.request[key]:
                raise AnotherRun(f"{difference} ({old.request[key]})")
    for old, new in zip(stored, requested, strict=True):
        if old.cases != new.cases[: len(old.cases)]:
            raise AnotherRun(f"a run of other cases ({old.request['cases']})")
    if any(old.revision > corrections.revision() for old in stored):
        raise AnotherRun("a run by a later version of ptojax")


def sweep_on_target(entry: Entry) -> tuple[str, str]:
    """What tells one sweep of an instruction from the others."""
    return current_name(entry.request["name"]), " ".join(entry.request["targets"])


def _lined_up(stored: Sequence[Entry], fresh: Sequence[Entry], jobs: Sequence[Job]) -> Sequence[Entry]:
    """An instruction gains forms and types from release to release, so its sweeps go by name and not by position.

    Those that an earlier release's record lacks start afresh. Where the two do not fit, `stored` is left as it is.
    """
    keys = [sweep_on_target(new) if instruction_of(job) else None for new, job in zip(fresh, jobs, strict=True)]
    by_key = {sweep_on_target(old): old for old in stored if sweep_on_target(old) in keys}
    others = [old for old in stored if by_key.get(sweep_on_target(old)) is not old]
    may_grow = bool(by_key) and all(old.revision < corrections.revision() for old in stored)
    if len(others) != keys.count(None) or (len(stored) < len(fresh) and not may_grow):
        return stored
    lined_up = []
    for key, new in zip(keys, fresh, strict=True):
        old = others.pop(0) if key is None else by_key.get(key, new)
        lined_up.append(old._replace(request=old.request | {"name": key[0]}) if key else old)
    return lined_up


def _continued(old: Entry, new: Entry) -> Entry:
    stages = old.stages if old.cases == new.cases else (*old.stages, len(old.cases))
    return new._replace(progress=old.progress, replaced=old.replaced, stages=stages)


def _restarted(old: Entry, new: Entry) -> Entry:
    """A rerun that was itself cut short does not displace the fuller results from before it."""
    if old.replaced and old.replaced["tally"]["cases"] > old.progress.tally.cases:
        return new._replace(replaced=old.replaced)
    return new._replace(replaced=old._replace(replaced=None).to_json())


def _corrected(stored: Sequence[Entry], jobs: Sequence[Job]) -> list[str | None]:
    """One reason for all those that any correction touches."""
    pairs = zip(stored, jobs, strict=True)
    each = [corrections.touching(job, x.progress.tally, x.revision) if x.progress.done else [] for x, job in pairs]
    every = dict.fromkeys(chain.from_iterable(each))
    return [f"ptojax has since corrected {listing(every, 'and')}" if own else None for own in each]


def _reason_to_rerun(old: Entry, now: Fingerprint | None, job: Job, probes: Probes) -> str | None:
    """`job` has the cases that are stored. An error may have come from the surroundings, so each is tried again."""
    if not old.progress.done:
        return None
    errors = old.progress.tally.errors
    if reason := _change(old, now, job, probes):
        return reason
    is_as_before = all(cause in probes.alone(job, x.first_case).errors for cause, x in errors.items())
    return None if is_as_before else "a case no longer raises the error that it did"


def _change(old: Entry, now: Fingerprint | None, job: Job, probes: Probes) -> str | None:
    name, tally, then = job.subject.name, old.progress.tally, old.fingerprint
    if not then or not now:
        if then or now:
            raise AnotherRun(f"another sweep ({name})")
        return None
    if not now.behaves_unlike(then):
        if not now.kernel.is_surely(then.kernel):
            untracked = now.kernel.untracked
            return f"the kernel {f'uses {untracked}, so it' if untracked else 'or its arguments'} may have changed"
        if now.has_reference_of(then):
            return None
        print(f"checking that the reference of {name} still gives the stored results", file=sys.stderr, flush=True)
        if probes.total(job._replace(task="digest"), now, old.progress.done).digest == tally.digest:
            return None
    is_same_code = now.kernel.is_surely(then.kernel) and now.reference.is_surely(then.reference)
    if is_same_code or (now.ptojax, now.libraries) != (then.ptojax, then.libraries):
        return "the inputs, the reference's results or the comparison are not as they were"
    raise AnotherRun(f"a run from before the kernel, its reference or its inputs changed ({name})")
