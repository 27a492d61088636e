"""Whether deleting the lines of a statement takes nothing but synchronisation with it."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from ptojax.advice.outline import Statement
from ptojax.trace.pairing import is_cross_core_event
from ptojax.trace.recording import Language
from ptojax.trace.table import Row

_BRACKETS = re.compile(r"\([^()]*\)|\[[^][]*\]|<[\w\s:,]*>")
_HEAD = re.compile(r"\s*(?:(?:if|for)(?: constexpr)?\s*@\s*(?=\w))+|\s*(?:if|for)\b[^:]*:(?=\s)")
_ONLY_CALLS = re.compile(r"(?:\s*+[\w.:]++\s*+(?:@[\w.]*+)++\s*+;?)++")
"""These two are for code in which each pair of brackets has become an @."""
_SYNCHRONISES = re.compile(r"(?i)flag|barrier|sync|cross_core|intra_block|_buf|mutex|\bbar_|\.(wait|record)")
_OWN_COUNTER = re.compile(r"\bfor\s*\(\s*\w+\s+(\w+)\s*=[^;]*;[^;]*;\s*(\+\+\1|\1\+\+|\1\s*\+=\s*\w+)\s*\)")
_SIDE_EFFECT = re.compile(r"\+\+|--|:=|[-+*/^|&]=|[{\\]|\b(lambda|GetNextId)\b|\b(next|pop\w*)\s*\(")
_ASSIGNMENT = re.compile(r"[^=!<>]=(?!=)")
_ANOTHER_OPERATION = re.compile(r'^\s*[%}]|\S\s+"?(pto|scf|arith|func)\.|\breturn\b')
_NAMES_AN_EVENT = re.compile(r"\bpipe\s*=.*\bevent_id\s*=|\bevent_id\s*=.*\bpipe\s*=", re.DOTALL)
_READS_CLOCK = re.compile(r"get_sys_cnt|GetSystemCycle")


def is_deletable(statement: Statement, issued: Sequence[Row], language: Language) -> bool:
    """Of a line that cannot be read, only the trace tells."""
    if statement.children or statement.is_arm or any(row.op.cost_class != "sync" for row in issued):
        return False
    if not (code := statement.code):
        return True
    if language == "assembly":
        return not _ANOTHER_OPERATION.search(code) and code.count("{") == code.count("}")
    if language == "pypto" and any(map(is_cross_core_event, issued)) and not _NAMES_AN_EVENT.search(code):
        return False  # the call of a stage, around which the compiler puts events
    code = _OWN_COUNTER.sub("for ()", code)
    if _SIDE_EFFECT.search(code) or (language == "cpp" and _ASSIGNMENT.search(code)) or _leaks_a_counter(statement):
        return False
    return _only_synchronises(code, language) and not _is_needed_where_it_stands(statement)


def _only_synchronises(code: str, language: Language) -> bool:
    """The trace shows neither what else a macro does, nor a call that only changes a setting. So names must tell."""
    while (shorter := _BRACKETS.sub("@", code)) != code:
        code = shorter
    code = code[head.end() :] if (head := _HEAD.match(code)) else code
    names = re.findall(r"(?<![@\w.:])[\w.:]+", code)
    is_known = (len(names) == 1 and language != "cpp") or all(map(_SYNCHRONISES.search, names))
    return is_known and bool(_ONLY_CALLS.fullmatch(code))


def _leaks_a_counter(statement: Statement) -> bool:
    """A loop of one line in Python leaves its variable set."""
    for name in re.findall(r"\w+", head[1]) if (head := re.match(r"\s*for (.*?) in ", statement.code)) else ():
        for other in (x for x in statement.function.walk() if re.search(rf"\b{name}\b", x.code)):
            if not any(re.match(rf"\s*for .*\b{name}\b.* in ", x.code) for x in other.outwards()):
                return True
    return False


def _is_needed_where_it_stands(statement: Statement) -> bool:
    """A label needs a statement behind it. And the trace does not show that a neighbour reads the clock."""
    siblings = statement.parent.children if statement.parent else [statement]
    place = bisect_left(siblings, statement.first, key=lambda sibling: sibling.first)
    near = siblings[max(place - 1, 0) : place + 2]
    if near[-1] is statement and near[0].code.endswith(":") and not near[0].children:
        return True
    return any(_READS_CLOCK.search(x.code) for neighbour in near for x in neighbour.walk())
