"""The corrections to ptojax that may have changed a sweep's results. A record names the revision that it was run with.

To add one, give it the next revision, and a row in docs/compatibility.md.
"""

from collections.abc import Callable
from typing import NamedTuple

from ptojax.sweep.base.subject import Job
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.builtin.subject import BuiltInSubject, instruction_of


class Correction(NamedTuple):
    revision: int
    what: str
    touches: Callable[[Job, Tally], bool]
    """False only if the stored results cannot have changed."""


def _is_users(job: Job, tally: Tally) -> bool:
    return not isinstance(job.subject, BuiltInSubject)


def _is_users_or_failed(job: Job, tally: Tally) -> bool:
    """Results that equal a built-in reference were right already."""
    return _is_users(job, tally) or tally.mismatches > 0


CORRECTIONS = (
    Correction(2, "moves between overlapping memory", _is_users_or_failed),
    Correction(2, "the sign of zero pads and scalars", _is_users_or_failed),
    Correction(2, "sums and products of one term", _is_users_or_failed),
    Correction(2, "outer values in vector functions", _is_users),
    Correction(2, "how a changed sweep is noticed", _is_users),
    Correction(3, "which valid shape decides where they disagree", _is_users),
    Correction(3, "the order of work behind a mutex", _is_users),
    Correction(4, "instructions that differed from the vendor's hardware tests", _is_users_or_failed),
    Correction(4, "the shape of TCVT's cases", lambda job, tally: instruction_of(job) == "TCVT"),
    Correction(5, "what some instructions write, or spoil, beyond their result", _is_users_or_failed),
    Correction(6, "how failures are grouped and mapped", lambda job, tally: tally.mismatches > 0),
    Correction(7, "how PyPTO Pro rounds scalars and reads an address register's strides", _is_users),
    Correction(8, "TCVT of some values, and TFMOD by an integer zero, on a5", _is_users_or_failed),
)


def revision() -> int:
    return max(correction.revision for correction in CORRECTIONS)


def touching(job: Job, tally: Tally, since: int) -> list[str]:
    """What was corrected after revision `since`, and may have changed these results."""
    return [x.what for x in CORRECTIONS if x.revision > since and x.touches(job, tally)]
