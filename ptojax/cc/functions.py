"""Finds the functions that a source defines, and what their parameters are called."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ptojax.cc.text import Preprocessed
from ptojax.errors import SourceLine

_NOT_NAMES = re.compile(
    r"__attribute__|__launch_bounds__|__schedmode__|__mix__|alignas|decltype|noexcept|requires|sizeof|static_assert"
)
_TYPE_WORDS = re.compile(r"const|volatile|struct|class|enum|typename|__restrict(__)?|__\w+__")
_BASIC_TYPES = re.compile(r"(un)?signed|char|short|int|long|float|double|bool")
_EVENT = re.compile(r"(?P<call>[\w:]++)\s*+(?:<[^;(){}]*>\s*+)?\(|[;{}]")


class Function(NamedTuple):
    name: str
    """With its namespaces."""
    parameters: tuple[str, ...]
    is_kernel: bool
    is_template: bool
    is_defined: bool
    where: SourceLine


def functions_in(source: Preprocessed) -> list[Function]:
    """Those outside classes."""
    return list(_functions(source))


def called(functions: list[Function], expression: str) -> Function | None:
    """The one that an expression such as `ns::scale<float, 8>` names."""
    name = "::" + "".join(expression.partition("<")[0].split()).removeprefix("::")
    fitting = [function for function in functions if f"::{function.name}".endswith(name)]
    return max(fitting, key=lambda x: (x.is_defined, x.is_kernel, f"::{x.name}" == name), default=None)


def _functions(source: Preprocessed) -> Iterator[Function]:
    code, scopes, start, position = source.code, list[str](), 0, 0
    header: tuple[re.Match[str], int] | None = None
    while event := _EVENT.search(code, position):
        position = event.end()
        if event["call"]:
            position = source.closing(position - 1) + 1
            if (
                not header
                and not _NOT_NAMES.fullmatch(event["call"])
                and not _is_in_angles(code[start : event.start()])
            ):
                header = event, position - 1
            continue
        statement = code[start : event.start()]
        if header and event[0] != "}":
            name, words = "::".join(filter(None, [*scopes, header[0]["call"]])), re.findall(r"\w+", statement)
            parameters, where = _parameters(code[header[0].end() : header[1]]), source.line_at(header[0].start())
            yield Function(name, parameters, "__global__" in words, "template" in words, event[0] == "{", where)
        if event[0] == "}":
            del scopes[-1:]
        elif event[0] == "{" and (scope := re.search(r"\b(?:namespace\b\s*([\w:]*)|extern)\s*$", statement)):
            scopes.append(scope[1] or "")
        elif event[0] == "{":
            position = source.closing(event.start()) + 1
        start, header = position, None


def _is_in_angles(before: str) -> bool:
    return before.count("<") > before.count(">")


def _parameters(text: str) -> tuple[str, ...]:
    """One that has no name is called after its position."""
    count = 1
    while count:
        text, count = re.subn(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|<[^<>]*>", " ", text)
    names = []
    for number, parameter in enumerate(text.split(",") if text.strip() not in ("", "void") else ()):
        words = [
            x for x in re.findall(r"\w+(?:\s*::\s*\w+)*", parameter.partition("=")[0]) if not _TYPE_WORDS.fullmatch(x)
        ]
        has_name = len(words) > 1 and words[-1].isidentifier() and not _BASIC_TYPES.fullmatch(words[-1])
        names.append(words[-1] if has_name else f"arg{number}")
    return tuple(names)
