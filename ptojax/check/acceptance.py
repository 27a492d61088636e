"""A comment such as `# ptojax: ignore[race]`, on any line of a finding, accepts that finding."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, get_args

from ptojax.errors import Finding, Kind, SourceLine, listing
from ptojax.statements import statement_at

_KINDS: tuple[str, ...] = get_args(Kind)
_IGNORE = re.compile(r"(?:#|//|/\*)\s*ptojax\s*:\s*ignore\b\s*(?:\[([^]]*)\])?", re.IGNORECASE)


class Verdict(NamedTuple):
    standing: list[Finding]
    accepted: list[Finding]


def judged(findings: Iterable[Finding]) -> Verdict:
    verdict = Verdict([], [])
    for finding in findings:
        named = [kind for source in finding._sources for kind in _kinds_accepted_at(source)]
        if finding.kind in named:
            verdict.accepted.append(finding)
        elif strangers := [kind for kind in named if kind not in _KINDS]:
            remark = f"ignore[{strangers[0]}] accepts nothing, as the kinds are {listing(_KINDS, 'and')}"
            verdict.standing.append(replace(finding, _message=f"{finding._message} ({remark})"))
        else:
            verdict.standing.append(finding)
    return verdict


def _kinds_accepted_at(source: SourceLine) -> list[str]:
    matches = _IGNORE.finditer(statement_at(source).comments)
    return [kind for match in matches for kind in re.findall(r"[^\s,;]+", (match[1] or "").lower()) or [""]]
