"""Does a job's task for some cases of one variant. In a job that keeps going, an error counts against its cases."""

from collections.abc import Callable

from ptojax.errors import PtoError
from ptojax.shortages import shortage
from ptojax.sweep.base.checking import Checker
from ptojax.sweep.base.faults import CaseError, faults_of
from ptojax.sweep.base.subject import Job, Variant
from ptojax.sweep.base.tally import Tally


def chunk_tally(job: Job, variant: Variant, cases: range, size: int) -> Tally:
    def attempt(part: range) -> Tally:
        return Tally(digest=variant.digest(job.seed, part)) if job.task == "digest" else variant.run(job, part, size)

    def raising(error: PtoError, case: range) -> Tally:
        digest = chunk_tally(job._replace(task="digest"), variant, case, size) if "and digest" in job.task else Tally()
        return digest + error_tally(job, error, variant.number, case)

    return _isolating(attempt, raising, cases) if job.keeps_going or job.task == "digest" else attempt(cases)


def error_tally(job: Job, error: PtoError, variant: int, cases: range) -> Tally:
    """A lack of memory or disk space is no fault of the cases. Only comparing counts errors, so none counts twice."""
    is_comparing = job.task.startswith("compare")
    if shortage(error) or (is_comparing and not job.keeps_going):
        raise error
    return Tally(raised={variant: len(cases)}, errors=faults_of([error], variant, cases)) if is_comparing else Tally()


def _isolating(attempt: Callable[[range], Tally], raising: Callable[[PtoError, range], Tally], cases: range) -> Tally:
    """The cases that raise are found by halving, unless the error names its own."""
    tally, pending = Tally(), [cases]
    while pending:
        if not (part := pending.pop()):
            continue
        try:
            tally += attempt(part)
        except PtoError as error:
            case = part[0] if len(part) == 1 else error.case if isinstance(error, CaseError) else None
            if case is not None and case in part:
                row = part.index(case)
                tally += raising(error, part[row : row + 1])
                pending.append(part[:row])
                part = part[row + 1 :]
            pending += part[len(part) // 2 :], part[: len(part) // 2]
    return tally


def checked_tally(job: Job, variant: Variant, cases: range, checker: Checker) -> Tally:
    """Unless the kernel steers by its data, the job's first case of this variant stands for all."""
    if not variant.is_steered:
        return _findings(job, variant, job.cases[job.cases.index(cases[0]) % job.subject.variants], cases, checker)
    return sum((_findings(job, variant, case, range(case, case + 1), checker) for case in cases), Tally())


def _findings(job: Job, variant: Variant, case: int, cases: range, checker: Checker) -> Tally:
    found, tally = [], Tally()
    for config in variant.configs:
        if config.lowered and config._replace(lowered=False) in variant.configs:
            continue
        try:
            trace = variant.trace(variant.draw(job.seed, case), config).runnable()
        except PtoError as error:
            error_tally(job, error, variant.number, cases)
            continue
        try:
            found += checker.findings(trace)
        except PtoError as error:  # beyond a limit of `check`, which comparing has not met
            tally = error_tally(job._replace(task="compare"), error, variant.number, cases)
    return tally + Tally(findings=faults_of(found, variant.number, cases))
