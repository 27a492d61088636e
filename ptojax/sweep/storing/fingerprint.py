"""What a user's sweep is and does, by which a folder or a worker tells whether it has the same one.

Code and data alone may change without effect, and a few cases alone may miss a change, so it holds both.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import ptojax
import ptojax_lowering
from ptojax.errors import PtoError
from ptojax.launch.kernel import Kernel
from ptojax.shortages import shortage
from ptojax.sweep.base.origins import users_code
from ptojax.sweep.base.subject import Job, Subject
from ptojax.sweep.declaring.subject import UserSubject
from ptojax.sweep.storing.dependencies import Dependencies
from ptojax.sweep.storing.libraries import versions

SAMPLED_VARIANTS = 16
_KEPT_STATES = 1024


class CodeDigest(NamedTuple):
    """The code and data behind the kernels, or behind the inputs and the reference."""

    digest: str
    untracked: str | None
    """Something else that they use, such as a file."""

    def is_surely(self, other: "CodeDigest") -> bool:
        return self == other and not self.untracked


class Fingerprint(NamedTuple):
    kernel: CodeDigest
    reference: CodeDigest
    sample: str
    """Of the comparison, the axes, and the first cases' inputs and reference results."""
    traces: str
    """Of those cases' instructions as they print, so it means nothing to another `ptojax`."""
    ptojax: str
    libraries: str

    def behaves_unlike(self, other: "Fingerprint") -> bool:
        return self.sample != other.sample or (self.ptojax == other.ptojax and self.traces != other.traces)

    def has_reference_of(self, other: "Fingerprint") -> bool:
        return self.reference.is_surely(other.reference) and self.libraries == other.libraries

    @classmethod
    def from_json(cls, data: Any) -> "Fingerprint":
        return cls(**data | {side: CodeDigest(*data[side]) for side in ("kernel", "reference")})


@cache
def product_version() -> str:
    """Of the source itself, which an editable install changes without a new version number."""
    roots = [Path(str(package.__file__)).parent for package in (ptojax, ptojax_lowering)]
    return sha256(b"".join(file.read_bytes() for root in roots for file in sorted(root.rglob("*.py")))).hexdigest()


class _StartingStates:
    """A sweep's own code may fill a memo or count its calls. What running it leads to stands for what it started as."""

    def __init__(self) -> None:
        self._lock, self._starts = Lock(), dict[str, str]()

    def digest_of(self, values: list[Any]) -> CodeDigest:
        now = Dependencies(values)
        return CodeDigest(self._starts.get(now.digest, now.digest), now.untracked)

    def note(self, values: list[Any], start: CodeDigest) -> None:
        digest = Dependencies(values).digest
        with self._lock:
            self._starts[digest] = start.digest
            if len(self._starts) > _KEPT_STATES:
                del self._starts[next(iter(self._starts))]


_STATES = _StartingStates()


@contextmanager
def fingerprints(jobs: Sequence[Job]) -> Iterator[list[Fingerprint | None]]:
    """To be entered around the run. A built-in sweep has none, as its name says all."""
    users = {at: _dependencies(job) for at, job in enumerate(jobs) if isinstance(job.subject, UserSubject)}
    sides = {at: list(map(_STATES.digest_of, values)) for at, values in users.items()}  # before any reference has run
    try:
        yield [_fingerprint(job, *sides[at]) if at in sides else None for at, job in enumerate(jobs)]
    finally:
        for at in users:
            for values, side in zip(users[at], sides[at], strict=True):
                _STATES.note(values, side)


def _dependencies(job: Job) -> tuple[list[Any], list[Any]]:
    """Of the two sides. The functions of the axes count by what they return."""
    subject = job.subject
    assert isinstance(subject, UserSubject)
    arguments = Dependencies([_declared(subject), *subject.axes.values()])
    kernels, references = dict[int, Any](), dict[int, Any]()

    def numbered(found: dict[int, Any], values: list[Any]) -> tuple[int, ...]:
        return tuple(found.setdefault(id(x), (len(found), x))[0] for x in values)

    for case in job.cases[: subject.variants]:
        variant = _unless_raising(subject.variant_of, case)
        own_kernels, own_references, own_arguments = variant.dependencies() if variant else ([], [], None)
        arguments.add_transient((numbered(kernels, own_kernels), numbered(references, own_references), own_arguments))
    return [arguments, *kernels.values()], [arguments, *references.values()]


def _declared(subject: Subject) -> tuple[Any, ...]:
    limits, axes = subject.comparison, {axis: tuple(texts) for axis, texts in subject.texts.items()}
    declared = limits.ulps, limits.rtol, limits.atol, limits.nan_bits, [x.lowered for x in subject.configs], axes
    skipped = {number: list(map(str, targets)) for number, targets in subject.skipped.items()}
    return (*declared, str(skipped)) if skipped else declared


def _fingerprint(job: Job, kernel: CodeDigest, reference: CodeDigest) -> Fingerprint:
    subject = job.subject
    sample, behaviour = job.cases[: min(subject.variants, SAMPLED_VARIANTS)], Dependencies([_declared(subject)])
    for case in sample:
        behaviour.add_transient(_unless_raising(_inputs_and_results, job, case))
    # Where the kernel reads a file, the instructions of every variant are all that a worker can be held to.
    traces = _traces(job, job.cases[: subject.variants] if kernel.untracked else sample)
    return Fingerprint(kernel, reference, behaviour.digest, traces, product_version(), versions())


def _inputs_and_results(job: Job, case: int) -> Any:
    variant = job.subject.variant_of(case)
    return variant.draw(job.seed, case), variant.digest(job.seed, range(case, case + 1))


def _traces(job: Job, cases: range) -> str:
    digest = sha256()
    for case in cases:
        for kernel, arguments in _unless_raising(_launches, job, case) or ():
            digest.update(ascii(_unless_raising(_printed, kernel, arguments)).encode())
    return digest.hexdigest()


def _launches(job: Job, case: int) -> list[tuple[Kernel, dict[str, Any]]]:
    variant = job.subject.variant_of(case)
    return variant.launches(variant.draw(job.seed, case))


def _printed(kernel: Kernel, arguments: dict[str, Any]) -> list[Any]:
    lines = str(kernel.trace(**arguments)).splitlines()
    return [kernel._options, *(x for x in lines if not x.lstrip().startswith("//"))]


def _unless_raising(function: Callable[..., Any], *arguments: Any) -> Any:
    """The run meets the error again, and reports it."""
    try:
        with users_code():
            return function(*arguments)
    except PtoError as error:
        if shortage(error):
            raise
        return None
