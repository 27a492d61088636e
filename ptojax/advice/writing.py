"""The text of a source file once it has followed the advice."""

import re
from collections import defaultdict
from collections.abc import Callable

from ptojax.advice.changes import Change, Sync

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_COMMENT = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^"/]|/(?!/))*+(//.*)', re.DOTALL)


def amended_text(text: str, file: str, change: Change, spelled: Callable[[Sync], str]) -> str:
    """Every other line stays as it is, and so does the comment at the end of a deleted one."""
    lines = _LINE.findall(text)
    end = next((x[len(x.rstrip("\r\n")) :] for x in lines if x.endswith(("\r", "\n"))), "\n")

    def margin(number: int) -> str:
        return re.split(r"[^ \t]", lines[number - 1], maxsplit=1)[0]

    added = defaultdict[tuple[int, bool], list[str]](list)
    for gap, call in change.in_order:
        if (statement := gap.statement).file == file:
            place = (statement.first, False) if gap.side == "before" else (statement.last, True)
            added[place].append(f"{margin(statement.first)}{spelled(call)}{end}")
    deleted, pieces = {x.number for statement in change.deleted for x in statement.lines if x.file == file}, []
    for number, line in enumerate(lines, 1):
        if number in deleted:
            line = f"{margin(number)}{comment[1]}" if (comment := _COMMENT.match(line)) else ""
        is_open = line and added[number, True] and not line.endswith(("\r", "\n"))
        pieces += [*added[number, False], line, end * bool(is_open), *added[number, True]]
    return "".join(pieces)
