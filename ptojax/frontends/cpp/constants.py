"""Gives values, by name, to a C++ kernel's template parameters, and to the macros and constants of its source."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ptojax.cc import building
from ptojax.cc.architecture import BOTH, macros
from ptojax.cc.arguments import Arguments
from ptojax.cc.compiler import find_compiler
from ptojax.cc.functions import Function, called, functions_in
from ptojax.cc.text import Preprocessed, line_marker
from ptojax.errors import PtoError, SourceLine, listing
from ptojax.files import decode_source
from ptojax.frontends.cpp.snapshot import Snapshot
from ptojax.targets import DEFAULT

_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//.*|/\*(?s:.*?)\*/')
_INCLUDED = re.compile(r'^# \d+ "([^"\n]*)"$', re.MULTILINE)


class Outline:
    """What can be known of a source before it compiles, as it may need its constants for that."""

    def __init__(self, path: str, contents: bytes, func: str | None, arguments: Arguments) -> None:
        self.path, self.contents, self.func, self.arguments = path, contents, func, arguments
        self._text = decode_source(contents)

    def may_take(self, name: str) -> bool:
        """Whether that is a parameter of the kernel. Where none can be found, loading it will say why."""
        if re.fullmatch(r"arg\d+", name) or (self._as_written[1] and name in self._as_written[1].parameters):
            return True
        return self._found[1] is None or name in self._found[1].parameters

    def snapshot(self, constants: Mapping[str, Any]) -> Snapshot:
        if not constants:
            return Snapshot(self.path, self.contents, self.func, self.arguments)
        values = {name: str(x).lower() if isinstance(x, bool) else str(x) for name, x in constants.items()}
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

    def _defining(self, text: str, name: str, value: str, others: list[str]) -> tuple[str, bool]:
        """The file's own definition would outweigh a flag, so it gives way. Every line keeps its number."""
        code = _without_comments(text)
        if found := list(re.finditer(rf"^[ \t]*#[ \t]*define[ \t]+{name}\b(?!\()(?:.*\\\n)*.*", code, re.MULTILINE)):
            return _replaced(text, [x.span() for x in found], ""), True
        if found := list(re.finditer(rf"\b(?:constexpr|const)\s[^;(){{}}=<,]*?\b{name}\s*=([^;,]*);", code)):
            if len(found) > 1:
                raise PtoError(f"{self.path} defines {name} {len(found)} times, so make it a macro to set it")
            return _replaced(text, [found[0].span(1)], f" {value}"), False
        if not any(re.search(rf"\b{name}\b", x) for x in (code, *self._headers)):
            parameters = self._found[1].parameters if self._found[1] else ()
            known = listing([*parameters, *others] or ["none"], "and")
            raise PtoError(f"{self.path} has no parameter, macro or constant {name!r}; the kernel takes {known}")
        for header in (x for x in self._headers if re.search(rf"#\s*define\s+{name}\b", x)):
            if not re.search(rf"(?:ifndef|ifdef|defined)[\s(]+{name}\b", header):
                raise PtoError(f"a header of {self.path} defines {name}; put #ifndef {name} around that to set it")
        return text, True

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
