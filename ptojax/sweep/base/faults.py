"""The errors that cases raise and the findings of `check`, gathered by their cause."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ptojax.errors import Finding, PtoError, SourceLine

MOST_CAUSES = 100


class CaseError(PtoError):
    """An error, with the sweep, case and variant in which it arose."""

    bare: PtoError
    case: int | None


class Fault(NamedTuple):
    """What cases have met for one cause."""

    first_case: int
    details: dict[str, Any]
    """As that case met it."""
    cases: int
    variants: frozenset[int]

    def merged(self, other: "Fault") -> "Fault":
        first = min(self, other, key=lambda x: x.first_case)
        return first._replace(cases=self.cases + other.cases, variants=self.variants | other.variants)


def kept(faults: Mapping[str, Fault]) -> dict[str, Fault]:
    """Of too many causes, those that sort first, whichever were met first."""
    return dict(sorted(faults.items())[:MOST_CAUSES])


def faults_of(met: Iterable[PtoError | Finding], variant: int, cases: range) -> dict[str, Fault]:
    """Each of `cases` met all of them."""
    found: dict[str, Fault] = {}
    for fault in (x.bare if isinstance(x, CaseError) else x for x in met):
        details = {"message": str(fault), "lines": [x.number for x in fault._sources]}
        details["files"] = [source.file for source in fault._sources]
        details |= {"kind": fault.kind, "severity": fault.severity} if isinstance(fault, Finding) else {}
        cause = _cause(details.get("severity", "error"), fault._sources, fault._message)
        found.setdefault(cause, Fault(cases[0], details, len(cases), frozenset([variant])))
    return kept(found)


def _cause(severity: Any, sources: tuple[SourceLine, ...], message: str) -> str:
    """Sizes, addresses and the numbers of tiles differ from case to case. Errors sort before warnings."""
    words = re.sub(r"(\b|(?<=tile))\d\w*", "#", message[:200])
    return f"{severity} {[source.number for source in sources]} {words}"
