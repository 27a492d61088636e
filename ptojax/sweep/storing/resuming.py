"""Decides whether stored results still stand."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ptojax.errors import listing
from ptojax.sweep.base.subject import Job
from ptojax.sweep.builtin.instructions import current_name
from ptojax.sweep.builtin.subject import instruction_of
from ptojax.sweep.storing import corrections
from ptojax.sweep.storing.record import Entry

Digester: TypeAlias = Callable[[Job, int], int]
"""Gives the digest of the inputs and reference results of a job's first so many cases, as they now are."""
_DIFFERENCES = {
    "name": "another sweep",
    "targets": "a run on other targets",
    "seed": "a run with another seed",
    "cases": "a run of other cases",
}


class AnotherRun(Exception):
    """The stored results are of something else, which this describes."""


def resumed(stored: Sequence[Entry], fresh: Sequence[Entry], jobs: Sequence[Job], digest: Digester) -> list[Entry]:
    """The fresh entries, with the stored progress wherever that stands."""
    stored = _lined_up(stored, fresh, jobs)
    if len(stored) != len(fresh):
        raise AnotherRun("another set of sweeps")
    for key, difference in _DIFFERENCES.items():
        for old, new in zip(stored, fresh, strict=True):
            if old.request[key] != new.request[key]:
                raise AnotherRun(f"{difference} ({old.request[key]})")
    if any(old.revision > corrections.revision() for old in stored):
        raise AnotherRun("a run by a later version of ptojax")
    reasons = [_reason_to_rerun(*each, digest) for each in zip(stored, fresh, jobs, strict=True)]
    for reason in dict.fromkeys(filter(None, reasons)):
        names = (job.subject.name for job, own in zip(jobs, reasons, strict=True) if own == reason)
        print(f"running {listing(names, 'and')} again from the start: {reason}", file=sys.stderr, flush=True)
    each = zip(stored, fresh, reasons, strict=True)
    return [_restarted(old, new) if reason else _continued(old, new) for old, new, reason in each]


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
    return new._replace(progress=old.progress, replaced=old.replaced)


def _restarted(old: Entry, new: Entry) -> Entry:
    """A rerun that was itself cut short does not displace the fuller results from before it."""
    if old.replaced and old.replaced["tally"]["cases"] > old.progress.tally.cases:
        return new._replace(replaced=old.replaced)
    return new._replace(replaced=old._replace(replaced=None).to_json())


def _reason_to_rerun(old: Entry, new: Entry, job: Job, digest: Digester) -> str | None:
    name, tally, then, now = job.subject.name, old.progress.tally, old.fingerprint, new.fingerprint
    if not tally.cases:
        return None
    if corrected := corrections.touching(job, tally, old.revision):
        return f"ptojax has since corrected {listing(corrected, 'and')}"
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
        if digest(job, tally.cases) == tally.digest:
            return None
    is_same_code = now.kernel.is_surely(then.kernel) and now.reference.is_surely(then.reference)
    if is_same_code or (now.ptojax, now.libraries) != (then.ptojax, then.libraries):
        return "the inputs, the reference's results or the comparison are not as they were"
    raise AnotherRun(f"a run from before the kernel, its reference or its inputs changed ({name})")
