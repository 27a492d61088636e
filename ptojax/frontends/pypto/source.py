"""A function that is read rather than run."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.pypto.syntax import Syntax, text_of


class Source:
    def __init__(self, function: Callable[..., Any], around: Mapping[str, Any] | None = None) -> None:
        """`around` holds the names of the scope that defines it, of which its annotations may use any."""
        if not inspect.isfunction(function):
            raise PtoError(f"expected a function, not {function!r}")
        self.function, self.name = function, function.__name__
        self.start = SourceLine(function.__code__.co_filename, function.__code__.co_firstlineno)
        self.around = dict(around or {})
        self._text = text_of(function.__code__)

    @property
    def syntax(self) -> Syntax:
        if self._text.code is not self.function.__code__:  # a notebook's autoreload replaces it
            self._text = text_of(self.function.__code__)
        return self._text.syntax

    def annotation(self, parameter: str, constants: Mapping[str, Any]) -> Any:
        annotation = self.function.__annotations__.get(parameter)
        if not isinstance(annotation, str):
            return annotation
        try:  # as `typing.get_type_hints` would, but with the outer names
            return eval(annotation, {}, constants)
        except Exception as error:
            raise PtoError(f"the annotation of {parameter} fails: {error}", self.start) from None


class VectorFunction(Source):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise PtoError(f"{self.name} is a vector function, which only a kernel can call", self.start)


class SimtFunction(VectorFunction):
    max_threads: int | None = None
    """None for a helper, which only threads can call."""


def surroundings(function: Any) -> Mapping[str, Any]:
    """The names of the scope that defines a function which is being decorated."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("ptojax.frontends."):
        frame = frame.f_back
    return frame.f_locals if getattr(function, "__code__", None) in frame.f_code.co_consts else {}
