"""A digest of values, with all the code and data that they reach.

It may differ for values that behave alike. Unlike values share one only if it names something `untracked`.
"""

import dataclasses
import inspect
import io
import linecache
import os
import re
import struct
import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property
from hashlib import sha256
from types import BuiltinMethodType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np

from ptojax.frontends.asm.kernel import AssemblyKernel
from ptojax.frontends.cpp.kernel import CppKernel
from ptojax.frontends.pypto import source as pypto
from ptojax.frontends.pypto.declarations import Builtin, Namespace
from ptojax.frontends.pypto.kernel import PyptoKernel
from ptojax.isa.vf.operation import Operation
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import DType
from ptojax.sweep.storing.libraries import PATH_READERS, READERS, WRITERS, is_library, is_self_contained, package_of
from ptojax.sweep.storing.source import NameAccess, Source, source_of
from ptojax.targets import Target

MAX_VALUES = 1_000_000
_PUBLIC_MODULES = ("ptojax.isa", "ptojax.isa.vf")
_WRITING_MODES = {mode + form for mode in "awx" for form in ("", "b", "t")}


class Dependencies:
    def __init__(self, values: Iterable[Any] = ()) -> None:
        self.untracked: str | None = None
        """The first thing met whose behaviour the digest does not pin down."""
        self._hash, self._sources = sha256(), dict[int, tuple[CodeType, Source]]()
        self._own_packages = set[str]()
        self._met: dict[int, tuple[int, Any]] = {}
        for value in values:
            self.add(value)

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def add(self, value: Any) -> None:
        pending = [value]
        for _ in range(MAX_VALUES):
            if not pending:
                return
            value = pending.pop()
            if (plain := _plain(value)) is None:
                plain, parts = self._opened(value)
                pending += reversed(parts)
            self._hash.update(b"%d:" % len(plain))
            self._hash.update(plain)
        self._cannot_track(f"over {MAX_VALUES:,} values")

    def add_transient(self, value: Any) -> None:
        """One of very many. It is not kept, so what it shares with the next counts anew, unless `add` has met that."""
        kept = len(self._met)
        self.add(value)
        while len(self._met) > kept:
            self._met.popitem()

    def _cannot_track(self, what: str) -> None:
        self.untracked = self.untracked or what

    def _opened(self, value: Any) -> tuple[bytes, list[Any]]:
        """A heading, and the values inside."""
        if type(value) is tuple:  # whether two equal tuples are one object is up to the compiler
            return b"tuple %d" % len(value), list(value)
        if id(value) in self._met:
            return b"again %d" % self._met[id(value)][0], []
        self._met[id(value)] = len(self._met), value
        try:
            parts = list(self._parts(value))
        except Exception:  # any object may refuse in its own way
            self._cannot_track(f"an object of type {type(value).__name__}")
            parts = []
        return b"object %d" % len(parts), parts

    def _parts(self, value: Any) -> Iterable[Any]:
        if type(value) is list:
            return "list", *value
        if type(value) in (dict, MappingProxyType):
            return "dict", *value.items()
        if type(value) in (set, frozenset):
            return "set", *sorted(self._summary(Dependencies([member])) for member in value)
        if isinstance(value, Dependencies):
            return [self._summary(value)]
        if isinstance(value, np.ndarray | np.generic | jax.Array):
            return _array(value)
        if isinstance(value, Kernel):
            return self._kernel(value)
        if isinstance(value, pypto.Source):
            return self._pypto_function(value, ChainMap(_scope(value.function), value.around))
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, FunctionType) and self._is_own(value.__globals__):
            return self._function(value, _scope(value))
        if isinstance(value, type) and self._is_own_class(value):
            return self._class(value)
        if isinstance(value, type):
            return self._library_name(value.__module__, value.__name__)
        if self._is_own_class(type(value)):
            return self._instance(value)
        return self._library_object(value)

    def _summary(self, other: "Dependencies") -> str:
        self.untracked = self.untracked or other.untracked
        return other.digest

    def _is_own(self, namespace: Mapping[str, Any]) -> bool:
        return package_of(namespace.get("__name__")) in self._own_packages or not is_library(namespace)

    def _is_own_class(self, cls: type) -> bool:
        home = sys.modules.get(cls.__module__)
        return self._is_own({"__name__": cls.__module__} if home is None else vars(home))

    def _kernel(self, kernel: Kernel) -> Iterator[Any]:
        """Stored records hold these digests, so a further setting counts only where it is not the default."""
        options = kernel._options
        yield options.target, options.cores, options.engine, options.lowered, options.flush
        if options.is_strict != kernel._is_strict_by_default:
            yield "strict", options.is_strict
        if options.unwritten != "poison" or options.allows_overread:
            yield "memory", options.unwritten, options.allows_overread
        if isinstance(kernel, AssemblyKernel):
            lines = linecache.getlines(kernel._program.entry.where.file)
            yield kernel.__name__, " ".join(word for line in lines for word in line.partition("//")[0].split())
            return
        if isinstance(kernel, CppKernel):
            yield kernel._snapshot.digest
            return
        if not is_self_contained(module := getattr(kernel._function, "__module__", None)):
            self._own_packages.add(package_of(module))  # it may be installed, but it is no library
        if isinstance(kernel, PyptoKernel):
            yield from self._pypto_function(kernel._source, kernel._variables.seen_by(kernel._source))
            yield kernel._chosen, kernel._uses_mutexes
            yield from () if kernel._pipeline is None else [kernel._pipeline]
            # Its vector functions see the values that these had when it was defined.
            now, kept = _scope(kernel._function), sorted(kernel._variables._kept.items())
            yield from ((name, x) for name, values in kept for x in values.values() if x is not now.get(name))
        else:
            yield kernel._function, options.is_mixed
            yield from [options.core_kind] if options.core_kind else ()

    def _pypto_function(self, source: pypto.Source, scope: Mapping[str, Any]) -> Iterator[Any]:
        yield from self._function(source.function, scope)
        yield from [source.max_threads] if isinstance(source, pypto.SimtFunction) else ()
        for annotation in source.function.__annotations__.values():
            names = re.findall(r"\w+", annotation) if isinstance(annotation, str) else ()
            yield annotation, *(scope.get(name) for name in names)

    def _function(self, function: Any, scope: Mapping[str, Any]) -> Iterator[Any]:
        if id(code := function.__code__) not in self._sources:
            self._sources[id(code)] = code, source_of(code)
        source = self._sources[id(code)][1]
        yield source.text, function.__defaults__, function.__kwdefaults__, *vars(function).items()
        for name in source.imports:
            if not is_self_contained(name) or name.rpartition(".")[2] in READERS:
                self._cannot_track(f"an import of {name} inside {function.__name__}")
        # A method called `load` is the user's own, unless its object may be a module that cannot be followed.
        readers = PATH_READERS if source.is_exact and not source.imports else READERS
        for access in source.accesses:
            yield from self._accessed(access, scope, readers)

    def _accessed(self, access: NameAccess, scope: Mapping[str, Any], readers: set[str]) -> Iterator[Any]:
        """Of a module, only the member that is named counts."""
        value, names = scope.get(access.root or ""), list(access.attributes)
        if access.root in READERS and access.root not in scope:  # it is built in
            names, readers = [access.root], READERS
        while isinstance(value, ModuleType) and names:
            if (value.__name__, names[0]) in WRITERS:
                return
            value = getattr(value, names.pop(0), None)
        is_lookup = value is os.getenv or (value is os.environ and names in ([], ["get"]))
        if is_lookup and access.texts and access.texts[0]:
            value = os.environ.get(access.texts[0])
        for name in sorted(readers.intersection(names)):
            if name != "open" or not _WRITING_MODES.intersection(access.texts[not access.attributes :]):
                self._cannot_track(name)
        if access.root in scope:
            yield access.root, value

    def _module(self, module: ModuleType) -> Iterable[Any]:
        if self._is_own(vars(module)):
            return [(name, x) for name, x in vars(module).items() if not _is_special(name) or name == "__getattr__"]
        if not is_self_contained(module.__name__):
            self._cannot_track(module.__name__)
        return [module.__name__]

    def _class(self, cls: type) -> Iterator[Any]:
        yield cls.__name__, type(cls), cls.__bases__
        members = {**vars(cls), **cls.__members__} if issubclass(cls, Enum) else vars(cls)
        yield from ((name, members[name]) for name in sorted(members) if not _is_pythons(cls, name, members[name]))
        for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
            yield field.name, *(None if x is dataclasses.MISSING else x for x in (field.default, field.default_factory))

    def _instance(self, value: Any) -> Iterator[Any]:
        """As `pickle` would take it apart, but not as its class says, which may leave things out."""
        if isinstance(value, Enum):
            yield type(value), value.value, {name: x for name, x in vars(value).items() if not name.endswith("_")}
            return
        yield type(value), object.__getstate__(value)
        base = next(cls for cls in type(value).__mro__ if not self._is_own_class(cls))
        if isinstance(value, tuple):
            yield tuple(value)
        elif base.__module__ not in ("abc", "typing") and base is not object:
            yield from _reduced(value)

    def _library_name(self, module: object, name: str) -> list[str]:
        """Where in its package it lies is the library's own business."""
        package = package_of(module).removeprefix("_")
        if not is_self_contained(package) or name in READERS:
            self._cannot_track(f"{package}.{name}")
        return [package, name]

    def _library_object(self, value: Any) -> Iterable[Any]:
        if isinstance(value, Enum):
            return type(value).__name__, value.name
        if isinstance(value, Namespace):
            return [value._name]
        if isinstance(value, DType | Target | Builtin | Operation | np.dtype):
            return [value.name]
        if isinstance(value, MethodType | BuiltinMethodType) and not isinstance(value.__self__, ModuleType | None):
            return value.__self__, getattr(value, "__func__", value.__name__)
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, np.ufunc):  # one that `frompyfunc` made hides its function
            return self._library_name("numpy" if value.__name__.isidentifier() else "ufunc", value.__name__)
        if _is_exported(value):
            return self._library_name(value.__module__, value.__name__)
        if isinstance(value, FunctionType):  # such as `jax.vmap` makes
            maker = self._library_name(value.__globals__.get("__name__"), value.__code__.co_name)
            return *maker, value.__defaults__, *_closure(value).items()
        if hasattr(value, "cache_info"):  # what it remembers cannot be read, so only an empty one is like another
            return value.__wrapped__, value.cache_info().currsize
        if isinstance(value, jax.stages.Wrapped | staticmethod | classmethod):
            return [value.__wrapped__]  # type: ignore[union-attr]
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            elements = value.detach().cpu().contiguous().view(-1)
            return str(value.dtype), tuple(value.shape), elements.view(torch.uint8).numpy()
        if type(value).__module__ == "_thread" and hasattr(value, "acquire"):
            return ["lock"]
        if isinstance(value, io.IOBase) and not value.readable():
            return ["stream"]
        if value is os.environ:
            self._cannot_track("os.environ")
            return []
        return type(value), *_reduced(value)


def _plain(value: Any) -> bytes | None:
    """Of a value with nothing inside it."""
    kind = type(value)
    if kind is bytes:
        return b"bytes " + bytes(value)
    if kind is float:
        return b"float " + struct.pack("<d", value)
    if kind is int:
        return b"int %x" % value
    return ascii(value).encode() if kind in (str, bool, complex, range, type(None), type(...)) else None


def _array(value: Any) -> Iterator[Any]:
    array = np.asarray(value)
    yield str(array.dtype), array.shape
    if isinstance(value, np.ndarray) and not isinstance(value, np.memmap) and type(value) is not np.ndarray:
        yield type(value), getattr(value, "__dict__", None)
    yield array.tolist() if array.dtype.hasobject else sha256(array.ravel().view(np.uint8).data).digest()


def _reduced(value: Any) -> Iterator[Any]:
    if isinstance(value, re.Pattern):
        yield value.pattern, int(value.flags)
    elif isinstance(parts := value.__reduce_ex__(4), str):
        yield parts
    else:
        yield from (tuple(x) if isinstance(x, Iterator) else x for x in parts)


def _scope(function: Any) -> ChainMap[str, Any]:
    return ChainMap(_closure(function), function.__globals__)


def _closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is empty
            values[name] = cell.cell_contents
    return values


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_pythons(cls: type, name: str, member: Any) -> bool:
    """Whether Python put it in the class. That differs from one version to the next."""
    function = getattr(member, "__func__", member)
    if name == "_abc_impl" or (issubclass(cls, tuple) and name in ("_make", "_replace", "_asdict")):
        return True
    if not _is_special(name):
        return issubclass(cls, Enum) and name.startswith("_") and name.endswith("_") and not _is_written(function)
    is_generated = dataclasses.is_dataclass(cls) or issubclass(cls, tuple | Enum)
    return not callable(function) or (is_generated and name != "__call__" and not _is_written(function))


def _is_written(function: Any) -> bool:
    """By the user, in a file."""
    function = inspect.unwrap(function)
    is_plain = isinstance(function, FunctionType)
    return is_plain and function.__code__.co_filename != "<string>" and not is_library(function.__globals__)


def _is_exported(value: Any) -> bool:
    """Whether a library has it under its name."""
    if not isinstance(name := getattr(value, "__name__", None), str):
        return False
    module = getattr(value, "__module__", None) or ""
    homes = (sys.modules.get(home) for home in (module, package_of(module), *_PUBLIC_MODULES))
    return any(home and is_library(vars(home)) and getattr(home, name, None) is value for home in homes)
