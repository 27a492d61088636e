"""A C++ file as it was when it was loaded, and what has been built from it since."""

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import NamedTuple

from ptojax.cc import building, cache
from ptojax.cc.architecture import BOTH, CHIP_OF, CoreKind, macros
from ptojax.cc.arguments import Arguments
from ptojax.cc.compiler import find_compiler
from ptojax.cc.functions import Function, called, functions_in
from ptojax.cc.rewriting import plain_cpp
from ptojax.cc.text import Preprocessed, line_marker
from ptojax.errors import PtoError, listing
from ptojax.files import keep_quoting, quoted_as
from ptojax.frontends.cpp.parameters import CppParameter, parameters_of
from ptojax.frontends.cpp.program import Entry
from ptojax.targets import DEFAULT, Target

_PRINTING = re.compile(r"\b(\w*printf|f?puts|f?putc|putchar|f?write|perror|cout|cerr|clog)\b")


class _Unit(NamedTuple):
    """Plain C++ for one target and one kind of core."""

    text: str
    function: Function
    own_code: str
    """What is left of the user's, with single spaces."""


class Snapshot:
    """Every target is preprocessed at once, so that a later edit of the file or its headers changes no kernel."""

    def __init__(
        self, path: str, contents: bytes, func: str | None, arguments: Arguments, edited: str | None = None
    ) -> None:
        self.path, self.architecture = path, arguments.architecture
        first = self.architecture.target or DEFAULT
        targets = list(dict.fromkeys([first, *CHIP_OF.values()]))
        builds = list(product(targets, self.architecture.kinds or BOTH))
        with building.scratch_folder() as folder, ThreadPoolExecutor() as threads:
            source = building.Source(find_compiler(), path, contents, folder, edited)
            keep_quoting(path)
            quoted_as(path, source.text)

            def unit(build: tuple[Target, CoreKind]) -> _Unit | PtoError:
                try:
                    defined = macros(*build, self.architecture.is_automatic)
                    return _unit(source.preprocessed([*defined, *arguments.preprocessing]), func, path)
                except _Absent as error:
                    return _Absent(f"on {build[0]}, {error}")
                except PtoError as error:
                    return error

            self._units = dict(zip(builds, threads.map(unit, builds), strict=True))
        self._built: dict[Target, tuple[Entry, tuple[CppParameter, ...]]] = {}
        self.function, parameters = self._first_that_builds(targets[: 1 if self.architecture.target else None])
        names = self.function.parameters
        self.parameter_names = list(
            names if len(names) == len(parameters) else (f"arg{n}" for n in range(len(parameters)))
        )

    @property
    def digest(self) -> str:
        """Of all that decides what the kernel does."""
        texts = (unit.text if isinstance(unit, _Unit) else "" for unit in self._units.values())
        return cache.digest(repr(self.architecture.kinds), *texts)

    @property
    def tests_target(self) -> bool:
        codes = [unit.own_code if isinstance(unit, _Unit) else None for unit in self._units.values()]
        return codes[: len(codes) // 2] != codes[len(codes) // 2 :]

    @property
    def may_print(self) -> bool:
        return any(_PRINTING.search(unit.own_code) for unit in self._units.values() if isinstance(unit, _Unit))

    def built_for(self, target: Target) -> tuple[Entry, tuple[CppParameter, ...]]:
        if (target := CHIP_OF[target]) not in self._built:
            units, compiler = self._units_of(target), find_compiler()
            programs = {
                kind: building.worker_program(compiler, [building.core_object(compiler, unit.text, self.path)])
                for kind, unit in units.items()
            }
            function = next(iter(units.values())).function
            entry = Entry(function.name.rpartition("::")[2], function.where, b"run", programs)
            try:
                self._built[target] = entry, parameters_of(next(iter(programs.values())))
            except PtoError as error:
                raise error._at(function.where) from None
        return self._built[target]

    def _first_that_builds(self, targets: list[Target]) -> tuple[Function, tuple[CppParameter, ...]]:
        """A file may be for one target alone. Loading it fails only if it is for none."""
        errors = []
        for target in targets:
            try:
                return next(iter(self._units_of(target).values())).function, self.built_for(target)[1]
            except PtoError as error:
                errors.append(error)
        raise next((error for error in errors if not isinstance(error, _Absent)), errors[0])

    def _units_of(self, target: Target) -> dict[CoreKind | None, _Unit]:
        """A kind of core for which the file does not define the kernel has no part in it."""
        found = {kind: unit for (own, kind), unit in self._units.items() if own == target}
        units: dict[CoreKind | None, _Unit] = {kind: x for kind, x in found.items() if isinstance(x, _Unit)}
        errors = [x for x in found.values() if isinstance(x, PtoError) and not (units and isinstance(x, _Absent))]
        if errors:
            raise type(errors[0])(errors[0]._message, *errors[0]._sources)
        if not self.architecture.kinds and len(units) > 1 and len(set(units.values())) == 1:
            return {None: units["vector"]}
        return units


class _Absent(PtoError):
    """The file does not define the kernel, with these macros."""


def _unit(source: Preprocessed, func: str | None, path: str) -> _Unit:
    functions = functions_in(source)
    function = _chosen([function for function in functions if function.is_defined], func, path)
    name = func or function.name
    exposing = f"static const int ptojax_exposed = ::ptojax::expose<&{name}>(&{name});"
    text = f"{plain_cpp(source, functions, 'Nowhere')}\n{line_marker(function.where)}\n{exposing}\n"
    return _Unit(text, function, " ".join(source.code.split()))


def _chosen(functions: list[Function], func: str | None, path: str) -> Function:
    kernels = [function for function in functions if function.is_kernel]
    names = list(dict.fromkeys(x.name + "<...>" * x.is_template for x in kernels))
    known = f"its kernels are {listing(names, 'and')}" if names else "it defines no __global__ function"
    plain = [kernel for kernel in kernels if not kernel.is_template]
    if func is None:
        if len(plain) == 1:
            return plain[0]
        if not kernels:
            raise _Absent(f"{path} defines no __global__ function; if its kernel is another, name that with func=")
        raise PtoError(f"{path}: name a kernel with func= or FILE:FUNC, with any template arguments; {known}")
    if (function := called(functions, func)) is None:
        raise _Absent(f"{path} has no function {func!r}; {known}")
    if (
        not function.is_template
        and "<" not in func
        and sum(x.name == function.name and not x.is_template for x in functions) > 1
    ):
        raise PtoError(f"{func} is overloaded, which is not supported; give each kernel its own name", function.where)
    if function.is_template and "<" not in func:
        raise PtoError(f"{func} is a template, so give its arguments, as in func='{func}<float, 32>'", function.where)
    return function
