"""Gives values, by name, to a C++ kernel's template parameters, and to the macros and constants of its source."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ptojax.cc import building
from ptojax.cc.architecture import BOTH, macros
from ptojax.cc.arguments import Arguments
from ptojax.cc.compiler import find_compiler
from ptojax.cc.functions import Function, called, functions_in
from ptojax.cc.text import Preprocessed, line_marker
from ptojax.errors import PtoError, SourceLine, listing
from ptojax.files import decode_source
from ptojax.frontends.cpp.snapshot import Snapshot
from ptojax.numerics.dtypes import find_dtype
from ptojax.targets import DEFAULT

_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//.*|/\*(?s:.*?)\*/')
_INCLUDED = re.compile(r'^# \d+ "([^"\n]*)"$', re.MULTILINE)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:define|if|ifdef|ifndef|elif)\b(?:.*\\\n)*.*", re.MULTILINE)
_LEADS = (
    r"\b(?:constexpr|const)\s[^;(){}=<,]*?(?:[={][^;]*?,\s*)?",
    r"\benum\b[^;(){}]*\{(?:[^;{}]*?,)?\s*",
    r"\busing\s+",
)
"""What may stand before the name of a constant, an enumerator or an alias where it is defined."""
_NEXT_DECLARATOR = re.compile(r",\s*(?:\w+\s*(?:=(?!=)|[{}])|}|\w+\s*,[\w\s,]*[=}])")
_SPELLINGS = {"True": "true", "False": "false", "f32": "float", "f16": "half", "bf16": "bfloat16_t"} | {
    f"{sign[0]}{bits}": f"{sign}{bits}_t" for sign in ("int", "uint") for bits in (8, 16, 32, 64)
}
"""C++ for the values that the other languages and the command line write otherwise."""


class Outline:
    """What can be known of a source before it compiles, as it may need its constants for that."""

    def __init__(self, path: str, contents: bytes, func: str | None, arguments: Arguments) -> None:
        self.path, self.contents, self.func, self.arguments = path, contents, func, arguments
        self._text = re.sub(r"\r\n?", "\n", decode_source(contents).removeprefix("\ufeff"))

    def may_take(self, name: str) -> bool:
        """Whether that is a parameter of the kernel. Where none can be found, loading it will say why."""
        if re.fullmatch(r"arg\d+", name) or (self._as_written[1] and name in self._as_written[1].parameters):
            return True
        return self._found[1] is None or name in self._found[1].parameters

    def snapshot(self, constants: Mapping[str, Any]) -> Snapshot:
        if not constants:
            return Snapshot(self.path, self.contents, self.func, self.arguments)
        values = {name: self._spelled(x) for name, x in constants.items()}
        template, text, flags = dict(self._template_parameters()), self._text, []
        for name, value in values.items():
            if "\n" in value or not name.isidentifier():
                raise PtoError(f"{name}={value!r} is no name with a value on one line")
            if name not in template:
                text, is_macro = self._defining(text, name, value, list(template))
                flags += ["-U", name, "-D", f"{name}={value}"] * is_macro
        func = self._instance(template, values) if template.keys() & values.keys() else self.func
        arguments = replace(self.arguments, preprocessing=[*self.arguments.preprocessing, *flags])
        return Snapshot(self.path, self.contents, func, arguments, text)

    def _spelled(self, value: Any) -> str:
        text = str(find_dtype(value) if isinstance(value, type | np.dtype) else value)
        return (
            text if re.search(rf"\b{re.escape(text)}\b", _without_comments(self._text)) else _SPELLINGS.get(text, text)
        )

    def _defining(self, text: str, name: str, value: str, others: list[str]) -> tuple[str, bool]:
        """The file's own definition would outweigh a flag, so it gives way. Every line keeps its number."""
        code = _without_comments(text)
        if found := list(re.finditer(rf"^[ \t]*#[ \t]*define[ \t]+{name}\b(?!\()(?:.*\\\n)*.*", code, re.MULTILINE)):
            return _replaced(text, [x.span() for x in found], ""), True
        if spans := list(_initialisers(code, name)):
            if len(spans) > 1:
                raise PtoError(f"{self.path} defines {name} {len(spans)} times, so make it a macro to set it")
            return _replaced(text, spans, f"= {value}"), False
        if not self._may_be_macro(name):
            raise self._unknown(name, others)
        for header in (x for x in self._headers if re.search(rf"#\s*define\s+{name}\b", x)):
            if not re.search(rf"(?:ifndef|ifdef|defined)[\s(]+{name}\b", header):
                raise PtoError(f"a header of {self.path} defines {name}; put #ifndef {name} around that to set it")
        return text, True

    def _may_be_macro(self, name: str) -> bool:
        """Else a flag would rename a variable, which gives the compiler's error or none."""
        code, word = "\n".join([_without_comments(self._text), *self._headers]), rf"\b{name}\b"
        if not re.search(word, code):
            return False
        if re.search(word, " ".join([*_DIRECTIVE.findall(code), *self.arguments.preprocessing])):
            return True
        return not name.islower() and not re.search(rf"{word}\s*=(?!=)", code)

    def _unknown(self, name: str, others: list[str]) -> PtoError:
        code, known = _without_comments(self._text), [*(self._found[1].parameters if self._found[1] else ()), *others]
        words = {x.lower(): x for x in sorted(set(re.findall(r"\b[A-Za-z_]\w*", code)) - {name})}
        guesses = (words[x] for x in get_close_matches(name.lower(), words))
        guess = next((x for x in guesses if x in known or any(_initialisers(code, x)) or self._may_be_macro(x)), None)
        advice = f"did you mean {guess}? The" if guess else "the"
        fault = f"{self.path} has no parameter, macro or constant {name!r}"
        return PtoError(f"{fault}; {advice} kernel takes {listing(known or ['none'], 'and')}")

    def _instance(self, template: Mapping[str, str | None], values: Mapping[str, str]) -> str:
        assert self._found[1]
        name, _, stated = (self.func or self._found[1].name).partition("<")
        given = dict(zip(template, _split(stated.strip().removesuffix(">")), strict=False))
        given |= {parameter: values[parameter] for parameter in template.keys() & values.keys()}
        if missing := [x for x, default in template.items() if x not in given and default is None]:
            raise PtoError(f"{name} is a template, so give {listing(missing, 'and')} too", self._found[1].where)
        count = max(number for number, x in enumerate(template, 1) if x in given)
        return f"{name}<{', '.join(str(given.get(x, template[x])) for x in list(template)[:count])}>"

    def _template_parameters(self) -> Iterator[tuple[str, str | None]]:
        """Each with its default."""
        source, function = self._found
        if not (function and function.is_template):
            return
        for call in re.finditer(rf"\b{function.name.rpartition('::')[2]}\s*\(", source.code):
            if source.line_at(call.start()) == function.where:
                header = source.code[: call.start()].rpartition("template")[2].strip().removeprefix("<")
                for parameter in _split(header):
                    declared, has_default, default = parameter.partition("=")
                    yield re.findall(r"\w+", declared)[-1], default.strip() if has_default else None
                return

    @cached_property
    def _found(self) -> tuple[Preprocessed, Function | None]:
        architecture = self.arguments.architecture
        with building.scratch_folder() as folder:
            source = building.Source(find_compiler(), self.path, self.contents, folder, self._text)
            for kind in architecture.kinds or BOTH:
                defined = macros(architecture.target or DEFAULT, kind, architecture.is_automatic)
                with suppress(PtoError):  # it may stop at an #error that asks for a macro
                    expanded = source.preprocessed([*defined, *self.arguments.preprocessing])
                    if function := self._kernel_in(expanded):
                        return expanded, function
        return self._as_written

    @cached_property
    def _as_written(self) -> tuple[Preprocessed, Function | None]:
        plain = Preprocessed(f"{line_marker(SourceLine(self.path, 1))}\n{_without_comments(self._text)}", ())
        return plain, self._kernel_in(plain)

    def _kernel_in(self, source: Preprocessed) -> Function | None:
        functions = [x for x in functions_in(source) if x.is_defined]
        if self.func:
            return called(functions, self.func)
        kernels = [x for x in functions if x.is_kernel]
        kernels = [x for x in kernels if not x.is_template] or kernels
        return kernels[0] if len(kernels) == 1 else None

    @cached_property
    def _headers(self) -> list[str]:
        """The user's own."""
        paths = map(Path, set(_INCLUDED.findall(self._found[0].text)) - {self.path})
        return [_without_comments(decode_source(path.read_bytes())) for path in paths if path.is_file()]


def _without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or re.sub(".", " ", match[0]), text)


def _initialisers(code: str, name: str) -> Iterator[tuple[int, int]]:
    """Where each definition of a constant has its `= value` or `{value}`."""
    for match in re.finditer(rf"(?:{'|'.join(_LEADS)})\b{name}\s*(?==[^=]|\{{)", code):
        if code[: match.start()].rstrip().endswith(("<", "(", ",")):  # a parameter's default
            continue
        depth = 0
        for end in range(match.end(), len(code)):
            depth += (code[end] in "({[") - (code[end] in ")}]")
            if depth < 0 or (not depth and (code[end] == ";" or _NEXT_DECLARATOR.match(code, end))):
                yield match.end(), end
                break


def _replaced(text: str, spans: list[tuple[int, int]], replacement: str) -> str:
    for start, end in reversed(spans):
        end = start + len(_without_comments(text)[start:end].rstrip())
        text = text[:start] + replacement + "\n" * text.count("\n", start, end) + text[end:]
    return text


def _split(text: str) -> list[str]:
    """A list of template parameters or arguments, up to its closing bracket if it has one."""
    items, depth, parentheses = [""], 0, 0
    for letter in text:
        parentheses += (letter == "(") - (letter == ")")
        depth += 0 if parentheses else (letter == "<") - (letter == ">")
        if depth < 0:
            break
        if letter == "," and not (depth or parentheses):
            items.append("")
        else:
            items[-1] += letter
    return [item.strip() for item in items if item.strip()]
