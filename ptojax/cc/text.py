"""A source after the preprocessor, with a view of it in which only the user's own code shows."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Iterable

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
    """`code` is as long as `text`, but has spaces for system headers, strings and directives."""

    def __init__(self, output: str, own_folders: tuple[str, ...]) -> None:
        """What lies in `own_folders` counts as a system header."""
        markers, texts, codes, size = list(_MARKER.finditer(output)), list[str](), list[str](), 0
        self._starts: list[int] = []
        self._lines: list[SourceLine] = []
        for marker, following in zip(markers, [*markers[1:], None], strict=True):
            body = output[marker.end() : following.start() if following else None]
            is_ours = "3" in marker[3] or _unescaped(marker[2]).startswith(("<", *(f"{x}/" for x in own_folders)))
            head = f'# {marker[1]} "{LIBRARY}" 3' if is_ours else f'# {marker[1]} "{marker[2]}"'
            self._starts.append(size + len(head))
            self._lines.append(SourceLine(LIBRARY if is_ours else _unescaped(marker[2]), int(marker[1])))
            texts += [head, body]
            codes += [" " * len(head), " " * len(body) if is_ours else _NOT_CODE.sub(_blank, body)]
            size += len(head) + len(body)
        self.text, self.code = "".join(texts), "".join(codes)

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
        """The text with each range replaced. The ranges must be apart; the lines that they held stay."""
        pieces, done = list[str](), 0
        for start, end, replacement in sorted(edits):
            lines = re.findall(r"\n(?:#.*)?", self.text[start:end])
            pieces += [self.text[done:start], replacement, *lines]
            done = end
        return "".join([*pieces, self.text[done:]])


def line_marker(line: SourceLine) -> str:
    """It says that the next line is that one."""
    name = "".join(f"\\{byte:03o}" for byte in line.file.encode(errors="surrogateescape"))
    return f'# {line.number} "{name}"'


def _blank(match: re.Match[str]) -> str:
    return match[0] if match["number"] else " " * len(match[0])


def _unescaped(name: str) -> str:
    return codecs.escape_decode(name.encode(errors="surrogateescape"))[0].decode(errors="surrogateescape")
