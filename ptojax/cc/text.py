"""A source after the preprocessor, with a view of it in which only the user's own code shows."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterable
from io import StringIO
from itertools import groupby

from ptojax.errors import SourceLine

LIBRARY = "<library>"
"""Stands for the name of every system header, ours included, so that no message blames one."""
_MARKER = re.compile(r'^# (\d+) "((?:[^"\\\n]|\\.)*)"([ \d]*)$', re.MULTILINE)
_NOT_CODE = re.compile(
    r"""^\#.*|\b(?:u8|[uUL])?R"(?P<end>[^\s()\\]*)\((?s:.*?)\)(?P=end)"|"(?:[^"\\\n]|\\.)*+"|(?P<number>\b\d[\w.']*+)"""
    r"""|'(?:[^'\\\n]|\\.)*+'""",
    re.MULTILINE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Preprocessed:
    """In `text`, one line stands for each run of system headers. `code` has spaces for strings and directives too."""

    def __init__(self, output: str, own_folders: tuple[str, ...]) -> None:
        """What lies in `own_folders` counts as a system header."""
        markers, own = list(_MARKER.finditer(output)), ("<", *(f"{folder}/" for folder in own_folders))
        parts = (
            (marker, output[marker.end() : following.start() if following else None])
            for marker, following in zip(markers, [*markers[1:], None], strict=True)
        )
        self._hidden: list[str] = []
        self._starts: list[int] = []
        self._lines: list[SourceLine] = []
        text = StringIO()
        for is_hidden, run in groupby(parts, lambda part: "3" in part[0][3] or _unescaped(part[0][2]).startswith(own)):
            if is_hidden:
                text.write(f"#hidden {len(self._hidden)}\n")
                self._hidden.append("".join(f'# {marker[1]} "{LIBRARY}" 3{body}' for marker, body in run))
            for marker, body in () if is_hidden else run:
                text.write(f'# {marker[1]} "{marker[2]}"')
                self._starts.append(text.tell())
                self._lines.append(SourceLine(_unescaped(marker[2]), int(marker[1])))
                text.write(body)
        self.text = text.getvalue()
        self.code = _NOT_CODE.sub(_blank, self.text)

    def line_at(self, position: int) -> SourceLine:
        index = bisect_right(self._starts, position) - 1
        file, first, _ = self._lines[index]
        return SourceLine(file, first + self.text.count("\n", self._starts[index], position) - 1)

    def closing(self, opening: int) -> int:
        """The position of the bracket that answers the one at `opening`, or the end of the text."""
        opener, depth = self.code[opening], 0
        for bracket in re.compile(f"[{re.escape(opener + _CLOSERS[opener])}]").finditer(self.code, opening):
            depth += 1 if bracket[0] == opener else -1
            if not depth:
                return bracket.start()
        return len(self.code)

    def edited(self, edits: Iterable[tuple[int, int, str]]) -> str:
        """The whole source with each range of `text` replaced. The ranges must be apart; their line ends stay."""
        pieces, done = list[str](), 0
        for start, end, replacement in sorted(edits):
            lines = re.findall(r"\n(?:#.*)?", self.text[start:end])
            pieces += [self.text[done:start], replacement, *lines]
            done = end
        text = "".join([*pieces, self.text[done:]])
        return re.sub(r"^#hidden (\d+)$", lambda match: self._hidden[int(match[1])], text, flags=re.MULTILINE)


def line_marker(line: SourceLine) -> str:
    """It says that the next line is that one."""
    name = "".join(f"\\{byte:03o}" for byte in line.file.encode(errors="surrogateescape"))
    return f'# {line.number} "{name}"'


def _blank(match: re.Match[str]) -> str:
    return match[0] if match["number"] else " " * len(match[0])


def _unescaped(name: str) -> str:
    return codecs.escape_decode(name.encode(errors="surrogateescape"))[0].decode(errors="surrogateescape")
