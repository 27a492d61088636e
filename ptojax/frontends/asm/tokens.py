"""From a file's bytes to tokens that know where they stand."""

import linecache
import re
from collections.abc import Iterator
from typing import NamedTuple

from ptojax import files
from ptojax.errors import SourceLine

_ANGLES = r"<(?:[^<>]++|<(?:[^<>]++|<(?:[^<>]++|<[^<>]*+>)*+>)*+>)*+>"
_TOKEN = re.compile(
    rf"""
    (?P<newline>\n)
  | (?P<blank>[^\S\n]++|//[^\n]*+|--[^\n]*+|\#(?![A-Za-z])[^\n]*+)
  | (?P<value>%[\w$.]++(?:-[\w$.]++)*+(?:\#[0-9]++)?)
  | (?P<number>-?(?:0[xX][0-9A-Fa-f]++|[0-9]++(?:\.[0-9]*+)?(?:[eE][-+]?[0-9]++)?))
  | (?P<word>-(?:inf|nan)\b|[A-Za-z_][\w$.]*+(?:-[A-Za-z]++)*+(?:{_ANGLES})?)
  | (?P<type>![A-Za-z_][\w$.]*+(?:[^\S\n]*+{_ANGLES})?)
  | (?P<attribute>\#[A-Za-z][\w$.]*+(?:{_ANGLES})?)
  | (?P<angles>{_ANGLES})
  | (?P<symbol>@(?:[\w$.]++|"[^"\n]*+"))
  | (?P<label>\^[\w$.]++)
  | (?P<string>"(?:[^"\\\n]++|\\.)*+")
  | (?P<mark>->|::|[()\[\]{{}},:=|;])
    """,
    re.VERBOSE,
)
_ATTRIBUTE_LINE = re.compile(r"#(?:pto\b|[\w$.]+[^\S\n]*=)")
"""At the start of a line, `#` opens a comment unless it is one of these."""


class Token(NamedTuple):
    kind: str
    text: str
    where: SourceLine
    opens_line: bool

    def __str__(self) -> str:
        text = " ".join(self.text.split())
        return "the end of the file" if self.kind == "end" else repr(text if len(text) < 120 else f"{text[:117]}...")


def decode(data: bytes) -> str:
    """Windows in China saves GBK. Beyond ASCII there are mostly comments, so another code page does no harm."""
    return files.decode(data, "gb18030")


def quoted_as(file: str, text: str) -> str:
    """`text` with plain line ends. Errors will quote it as the contents of `file`."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    linecache.cache[file] = (len(text), None, [f"{line}\n" for line in text.split("\n")], file)
    return text


def tokenise(text: str, file: str) -> Iterator[Token]:
    """They stop at a fault, which is the text of the last one. The parser may find an earlier and better error."""
    position, line, line_start, opens_line = 0, 1, 0, True
    while position < len(text):
        match = _TOKEN.match(text, position)
        if match is None:
            faults = {"<": "'<' is never closed, or nests over four deep", '"': "this string is never closed"}
            fault = faults.get(text[position], f"unexpected character {text[position]!r}")
            yield Token("end", fault, SourceLine(file, line, position - line_start + 1), True)
            return
        kind, end = str(match.lastgroup), match.end()
        if kind == "newline":
            line, line_start, opens_line = line + 1, end, True
        elif kind == "attribute" and opens_line and not _ATTRIBUTE_LINE.match(text, position):
            end = len(text) if (stop := text.find("\n", position)) < 0 else stop
        elif kind != "blank":
            token = match.group()
            yield Token(kind, token, SourceLine(file, line, position - line_start + 1), opens_line)
            opens_line = False
            if "\n" in token:
                line, line_start = line + token.count("\n"), position + token.rindex("\n") + 1
        position = end
    yield Token("end", "", SourceLine(file, line, position - line_start + 1), True)
