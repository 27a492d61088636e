"""From a file's bytes to tokens that know where they stand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

from ptojax.errors import SourceLine

_ANGLES = r"<(?:[^<>]++|<(?:[^<>]++|<(?:[^<>]++|<[^<>]*+>)*+>)*+>)*+>"
_TOKEN = re.compile(
    rf"""
  [^\S\n]*+ (?:
    (?P<mark>->|::|[()\[\]{{}},:=|;])
  | (?P<value>%[\w$.]++(?:-[\w$.]++)*+(?:\#[0-9]++)?)
  | (?P<newline>\n(?:[^\S\n]*+\#(?!pto\b|[\w$.]+[^\S\n]*=)[^\n]*+)?)
  | (?P<comment>//[^\n]*+|--[^\n]*+|\#(?![A-Za-z])[^\n]*+)
  | (?P<number>-?(?:0[xX][0-9A-Fa-f]++|[0-9]++(?:\.[0-9]*+)?(?:[eE][-+]?[0-9]++)?))
  | (?P<word>-(?:inf|nan)\b|[A-Za-z_][\w$.]*+(?:-[A-Za-z]++)*+(?:{_ANGLES})?)
  | (?P<type>![A-Za-z_][\w$.]*+(?:[^\S\n]*+{_ANGLES})?)
  | (?P<attribute>\#[A-Za-z][\w$.]*+(?:{_ANGLES})?)
  | (?P<angles>{_ANGLES})
  | (?P<symbol>@(?:[\w$.]++|"[^"\n]*+"))
  | (?P<label>\^[\w$.]++)
  | (?P<string>"(?:[^"\\\n]++|\\.)*+")
  | (?P<end>.|\Z))
    """,
    re.VERBOSE,
)
"""At the start of a line, `#` opens a comment, unless an attribute or its alias stands there."""
_FAULTS = {"": "", "<": "'<' is never closed, or nests over four deep", '"': "this string is never closed"}


@dataclass(slots=True)
class Token:
    kind: str
    text: str
    opens_line: bool
    file: str
    line: int
    column: int

    @property
    def where(self) -> SourceLine:
        return SourceLine(self.file, self.line, self.column)

    def __str__(self) -> str:
        text = " ".join(self.text.split())
        return "the end of the file" if self.kind == "end" else repr(text if len(text) < 120 else f"{text[:117]}...")


def tokenise(text: str, file: str) -> Iterator[Token]:
    """The last repeats for ever. Its text is the fault at which they stop, if any: the parser may find a better one."""
    line, line_start, opens_line = 0, 0, True
    for match in _TOKEN.finditer(f"\n{text}"):
        kind = match.lastgroup or ""
        start, token = match.start(kind), match[kind]
        if kind == "end":
            fault = _FAULTS.get(token, f"unexpected character {token!r}")
            yield from repeat(Token(kind, fault, True, file, line, start - line_start))
        elif kind not in ("newline", "comment"):
            yield Token(kind, token, opens_line, file, line, start - line_start)
        opens_line = kind == "newline"
        if "\n" in token:
            line, line_start = line + token.count("\n"), start + token.rindex("\n")
