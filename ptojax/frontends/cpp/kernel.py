"""A function in a C++ file as a `Kernel`."""

import shlex
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import Parameter, Signature
from typing import Any

from jax import ShapeDtypeStruct

from ptojax.cc.arguments import parse_arguments
from ptojax.errors import PtoError
from ptojax.files import failing_as, read_source
from ptojax.frontends.cpp.addresses import LARGEST_ARRAY
from ptojax.frontends.cpp.constants import Outline
from ptojax.frontends.cpp.parameters import Packed
from ptojax.frontends.cpp.program import launch
from ptojax.frontends.cpp.snapshot import Snapshot
from ptojax.isa.operands import Window
from ptojax.launch.arguments import Arguments, array_holding, python_names
from ptojax.launch.kernel import Kernel
from ptojax.launch.launch import Launch
from ptojax.launch.reuse import Surroundings
from ptojax.numerics.dtypes import U8, DType
from ptojax.numerics.host import as_integer
from ptojax.targets import DEFAULT


def load(path: str, func: str | None, flags: Sequence[str] | str, max_bytes: int) -> Kernel:
    return CppKernel(outline_of(path, func, flags, max_bytes))


def outline_of(path: str, func: str | None, flags: Sequence[str] | str, max_bytes: int) -> Outline:
    with failing_as("cannot read flags", ValueError):
        words = shlex.split(flags) if isinstance(flags, str) else flags
    if not isinstance(words, list | tuple) or not all(isinstance(word, str) for word in words):
        raise PtoError(f"flags must be a list of strings, such as ['-DN=4'], not {flags!r}")
    arguments = parse_arguments(words)
    if arguments.sources:
        raise PtoError(f"{arguments.sources[0][0]!r} is no flag; a kernel is loaded from one file and what it includes")
    contents = read_source(path, as_integer("max_bytes", max_bytes))
    return Outline(path, contents, func, arguments)


class _VouchedSource(Surroundings):
    """The kernel prints from a process of its own, so only its source tells whether it may."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def observe(self, record: Callable[[], Launch]) -> tuple[Launch, Any]:
        return record(), None if self._snapshot.may_print else ()


class CppKernel(Kernel):
    """Its parameters have their names in the source."""

    def __init__(self, outline: Outline, constants: Mapping[str, Any] = {}) -> None:
        self._outline, self._values, snapshot = outline, constants, outline.snapshot(constants)
        self._set_constants = frozenset(constants)
        architecture, function = snapshot.architecture, snapshot.function
        self._is_strict_by_default = architecture.is_debug
        super().__init__(lambda: None, lambda window: window)
        self._snapshot, self.__name__, self.__doc__ = snapshot, function.name.rpartition("::")[2], None
        self._aliases = python_names(snapshot.parameter_names)
        self.__signature__ = Signature([Parameter(x, Parameter.POSITIONAL_OR_KEYWORD) for x in self._aliases.values()])
        self._options = self._options._replace(
            target=architecture.target or DEFAULT, is_synchronised_by_toolchain=architecture.is_automatic
        )

    def tensor_types(self) -> dict[str, DType | None]:
        """Private. The element types of the pointers, where they state one."""
        parameters = zip(self._aliases, self._snapshot.built_for(self._options.target)[1], strict=True)
        return {name: parameter.dtype for name, parameter in parameters if parameter.is_pointer}

    def shapes_reached(self, dtypes: Mapping[str, DType | None], others: dict[str, Any]) -> dict[str, ShapeDtypeStruct]:
        """Private. A pointer has no length, so this records a launch to see how far its accesses reach, and as what."""
        instrs = self._launch((), others | self.vast_tensors(dtypes)).trace.instrs.table.program()
        windows = [x for instr in instrs for x in instr.operands if isinstance(x, Window)]
        return {name: array_holding(name, dtype, windows) for name, dtype in dtypes.items()}

    def vast_tensors(self, dtypes: Mapping[str, DType | None]) -> dict[str, ShapeDtypeStruct]:
        """Private. No access leaves these."""
        known = {name: dtype or U8 for name, dtype in dtypes.items()}
        return {name: ShapeDtypeStruct((LARGEST_ARRAY // x.size,), x.numpy) for name, x in known.items()}

    def _takes(self, name: str) -> bool:
        return name in self._aliases or super()._takes(name)

    def _with_constants(self, constants: Mapping[str, Any], others: Sequence[str] = ()) -> Kernel:
        varied = CppKernel(self._outline, {**self._values, **constants})
        varied._options, varied._reuses = self._options, self._reuses
        return varied

    def _launch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Launch:
        (entry, parameters), packed = self._snapshot.built_for(self._options.target), Packed()
        try:
            if len(parameters) != len(self._aliases):
                raise PtoError(
                    f"{self.__name__} has other parameters on {self._options.target}; load it with that chip's flag"
                )
            call = args, {self._aliases.get(key, key): value for key, value in kwargs.items()}
            arguments = Arguments(self.__name__, self.__signature__, call, self._wrap, self._aliases)
            given = self.__signature__.bind(*call[0], **call[1]).args
            for argument in zip(self._aliases, parameters, given, arguments.args, strict=True):
                packed.add(*argument)
        except PtoError as error:
            raise error._at(entry.where) from None
        record = partial(launch, entry, arguments, packed, self._options)
        launched = self._reused_or(record, arguments, self._options, _VouchedSource(self._snapshot))
        if not (launched.trace.instrs or launched.trace.findings) and self._snapshot.tests_target:
            advice = "its source tests macros of the target, so choose its own with .on(target) or --target"
            text = f"{self.__name__} issues nothing on {self._options.target}; {advice}"
            warnings.warn_explicit(text, UserWarning, entry.where.file, entry.where.number)
        return launched
