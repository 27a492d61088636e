"""Reads a statement in any of the languages, as far as its brackets, strings and comments tell."""

import linecache
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ptojax.errors import PtoError, SourceLine
from ptojax.files import decode_source, keep_quoting, quoted_as, read_source

_MOST_LINES = 64
_STRINGS = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_IN_PYTHON = re.compile(rf"{_STRINGS}|(#.*)")
_ELSEWHERE = re.compile(rf"{_STRINGS}|(//.*|/\*.*?(?:\*/|$))", re.MULTILINE)
_ALL_IN_PYTHON = re.compile(rf"(\"{{3}}|'{{3}})(?:\\[\s\S]|[^\\])*?\1|{_STRINGS}|#.*")
_ALL_ELSEWHERE = re.compile(rf"{_STRINGS}|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_GOES_ON = re.compile(r"[ \t]*\S")


class Statement(NamedTuple):
    code: str
    """Without its strings."""
    comments: str


def statement_at(source: SourceLine) -> Statement:
    """That line, and those over which its round brackets go on."""
    code, comments = "", ""
    asides = _IN_PYTHON if is_python(source.file) else _ELSEWHERE
    for line in lines_of(source.file)[max(source.number - 1, 0) : source.number - 1 + _MOST_LINES]:
        code += asides.sub("", line)
        comments += "".join(f"{comment}\n" for comment in asides.findall(line) if comment)
        if code.count("(") <= code.count(")"):
            break
    return Statement(code, comments)


def arguments_of(source: SourceLine, function: str) -> tuple[str, ...]:
    """Their text in a C++ call. There are none unless the statement calls that function exactly once."""
    return _arguments(statement_at(source).code, function)


@lru_cache(maxsize=1024)
def _arguments(code: str, function: str) -> tuple[str, ...]:
    calls = list(re.finditer(rf"\b{re.escape(function)}\s*(?:<[^();]*>\s*)?\(", code))
    arguments, depth = [""], 0
    for letter in code[calls[0].end() :] if len(calls) == 1 else ():
        depth += (letter in "([{") - (letter in ")]}")
        if depth < 0:
            return tuple(" ".join(argument.split()) for argument in arguments)
        if letter == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += letter
    return ()


def code_lines(file: str, is_python: bool) -> list[str]:
    """Without their comments and their ends. Strings are left empty.

    Where a string or a comment ties lines of code together, those end with a backslash.
    """

    def blanked(aside: re.Match[str]) -> str:
        breaks, text = aside[0].count("\n"), aside.string
        if aside[0][0] not in "#/":
            return '"' + "\\\n" * breaks + '"'
        before = text[text.rfind("\n", 0, aside.start()) + 1 : aside.start()] if breaks else ""
        return ("\\\n" if before.strip() or _GOES_ON.match(text, aside.end()) else "\n") * breaks

    code = (_ALL_IN_PYTHON if is_python else _ALL_ELSEWHERE).sub(blanked, "".join(lines_of(file)))
    return [line.rstrip() for line in code.split("\n")]


def lines_of(file: str) -> list[str]:
    """Empty if it cannot be read."""
    linecache.checkcache(file)
    if not linecache.getlines(file):  # which takes only UTF-8
        with suppress(PtoError):
            quoted_as(file, decode_source(read_source(file)))
            keep_quoting(file)
    return linecache.getlines(file)


def is_python(file: str) -> bool:
    """A notebook's cell counts too."""
    return file.lower().endswith(".py") or file.startswith(("<ipython-", "<cell"))
