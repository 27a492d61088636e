"""A linked program as a `Kernel`."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from inspect import Parameter, Signature
from itertools import chain, repeat, takewhile
from math import prod
from typing import Any

import numpy as np
from jax import ShapeDtypeStruct

from ptojax.builder.core import Common, CoreBuilder
from ptojax.builder.leniency import Concession
from ptojax.builder.tiles import TileHandle, unplaced
from ptojax.errors import PtoError, dims
from ptojax.frontends.asm.frame import Core, Frame, Pointer, describe, integer_attribute
from ptojax.frontends.asm.interpreter import RETURNS, run_function
from ptojax.frontends.asm.linking import Program
from ptojax.frontends.asm.places import make_tile, preload
from ptojax.frontends.asm.scalars import typed
from ptojax.frontends.asm.tree import Function, Name, as_pad
from ptojax.frontends.asm.types import (
    GlobalType,
    MaskType,
    OtherType,
    PackedType,
    RegisterType,
    ScalarType,
    TileType,
    Type,
    Unstated,
)
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.regions import GLOBAL, Memory, round_up
from ptojax.isa.stages import Pipe
from ptojax.isa.tile.memory import DUMP
from ptojax.isa.tile.sync import PIPE_BARRIER
from ptojax.launch.arguments import Arguments, array_holding, python_names
from ptojax.launch.kernel import MAX_CORES, Kernel, with_kinds
from ptojax.launch.launch import Launch, Options
from ptojax.launch.reuse import Surroundings
from ptojax.numerics.dtypes import INTEGERS, U8, DType, mismatch_hint
from ptojax.numerics.host import known_number
from ptojax.targets import BLOCK_BYTES, TargetName
from ptojax.trace.printing.spelling import AS_RECORDED, ASSEMBLED, AUTO_SYNC, LENIENT

_TARGETS: dict[str, TargetName] = {"a2": "a2a3", "a3": "a2a3", "a2a3": "a2a3", "a5": "a5", "cpu_sim": "cpu_sim"}


class AssemblyKernel(Kernel):
    """Its parameters have their names in the text, without `%`."""

    _reuses = True

    def __init__(self, functions: Mapping[str, Function], program: Program) -> None:
        entry = program.entry
        self._is_as_recorded = self._is_strict_by_default = bool(entry.attributes.get(AS_RECORDED))
        super().__init__(lambda: None, lambda window: window)
        self._functions, self._program, self.__name__, self.__doc__ = functions, program, entry.name, None
        self._types = dict(entry.body.parameters)
        self._aliases = python_names(list(self._types))
        outputs = _outputs(entry) if entry.is_fragment else set()
        ordered = sorted(self._aliases, key=lambda name: name in outputs)
        required = len(list(takewhile(lambda name: name not in outputs and name not in entry.fixed, ordered)))
        self.__signature__ = Signature(
            [
                Parameter(self._aliases[name], Parameter.POSITIONAL_OR_KEYWORD, default=default)
                for name, default in zip(ordered, chain([Parameter.empty] * required, repeat(None)), strict=False)
            ]
        )
        try:
            self._recorded_cores = integer_attribute(entry.attributes, "ptojax.cores", 0)
            if not 0 <= self._recorded_cores <= MAX_CORES:
                raise PtoError(f"ptojax.cores cannot be {self._recorded_cores}")
            subnormals: Any = str(entry.attributes.get("ptojax.subnormals", "keep"))
            options = with_kinds(self.on(_target(entry.attributes), subnormals=subnormals)._options, program.kinds)
            is_automatic = entry.attributes.get(AUTO_SYNC) if self._is_as_recorded else not program.has_synchronisation
            self._options = options._replace(
                is_synchronised_by_toolchain=bool(is_automatic), excuses_placing=bool(entry.attributes.get(LENIENT))
            )
        except PtoError as error:
            raise error._at(entry.where) from None
        bodies = [x.body for function in functions.values() for x in function.versions] if is_automatic else []
        self._nesting = {line: around for body in bodies for line, around in body.nesting()}

    def tensor_types(self) -> dict[str, DType]:
        """Private. The element types of the parameters that must be given an array."""
        entry = self._program.entry
        optional = _outputs(entry) if entry.is_fragment else set()
        types = self._types.items()
        return {name: x.dtype for name, x in types if isinstance(x, GlobalType | TileType) and name not in optional}

    def shapes_reached(self, names: Collection[str], others: dict[str, Any]) -> dict[str, ShapeDtypeStruct]:
        """Private. A pointer has no length, so this records a launch to see how far its views and accesses reach."""
        dtypes, stated = self.tensor_types(), {name: _stated_shape(self._types[name]) for name in names}
        vast = self.vast_tensors(names)
        shared: dict[Any, Any] = {"views": []}
        trace = self._launch((), others | vast, shared).trace
        windows = [*shared["views"], *(x for instr in trace.instrs for x in instr.operands if isinstance(x, Window))]
        return {name: vast[name] if stated[name] else array_holding(name, dtypes[name], windows) for name in names}

    def vast_tensors(self, names: Collection[str]) -> dict[str, ShapeDtypeStruct]:
        """Private. No access leaves these, unless the text states a shape."""
        dtypes = self.tensor_types()
        for name in names:
            if _is_on_chip(self._types[name]):
                raise PtoError(f"%{name} points into on-chip memory, so give it an array", self._program.entry.where)
        return {x: ShapeDtypeStruct(_stated_shape(self._types[x]) or (1 << 48,), dtypes[x].numpy) for x in names}

    def _takes(self, name: str) -> bool:
        return name.removeprefix("%") in self._aliases or super()._takes(name)

    def _launch(self, args: tuple[Any, ...], kwargs: dict[str, Any], shared: dict[Any, Any] | None = None) -> Launch:
        entry, options = self._program.entry, self._options
        try:
            call = args, {self._aliases.get(key.removeprefix("%"), key): value for key, value in kwargs.items()}
            arguments = Arguments(self.__name__, self.__signature__, call, self._wrap, self._aliases)
            if self._recorded_cores and options.cores not in (1, self._recorded_cores):
                raise PtoError(f"this is a trace of {self._recorded_cores} cores, so it cannot run on {options.cores}")
        except PtoError as error:
            raise error._at(entry.where) from None
        bound = self.__signature__.bind(*arguments.args, **arguments.kwargs).arguments
        given = {name: bound.get(alias) for name, alias in self._aliases.items()}
        for name, number in entry.fixed.items():
            if given[name] is not None and not _is_same_number(given[name], as_pad(number)):
                raise PtoError(f"this trace was recorded with {name}={number}, and holds for no other", entry.where)
            given[name] = 0
        record = partial(self.recorded, arguments, given, options, shared=shared)
        return record() if shared is not None else self._reused_or(record, arguments, options, Surroundings())

    def recorded(
        self,
        arguments: Arguments,
        given: dict[str, Any],
        options: Options,
        concessions: tuple[Concession, ...] = (),
        shared: dict[Any, Any] | None = None,
    ) -> Launch:
        """Private. `concessions` are added to the usual ones, unless the launch is strict."""
        shared = shared or {}

        def body(common: Common, number: int) -> None:
            builder = CoreBuilder(common, number)
            builder.concessions += () if common.is_strict else concessions
            self._run(Core(builder, self._functions, self._is_as_recorded, shared), given, arguments)

        is_assembled = not self._is_as_recorded or bool(self._program.entry.attributes.get(ASSEMBLED))
        options = options._replace(cores=self._recorded_cores or options.cores, is_assembled=is_assembled)
        return Launch.record(self.__name__, body, arguments, options, "assembly", self._nesting)

    def _run(self, core: Core, given: dict[str, Any], arguments: Arguments) -> None:
        entry, partner = self._program[:2]
        function = partner if partner and core.builder.core_id.kind == "vector" else entry
        values = list(given.values())
        if function is partner:  # it takes the cube's arguments, and then the number of its sub-block
            values = [*values, core.builder.core_id.sub_block][: len(function.body.parameters)]
        try:
            if len(values) != len(function.body.parameters):
                raise PtoError(f"@{function.name} must take the arguments of @{entry.name}, and at most one more")
            frame, pairs = Frame(core, {}), zip(function.body.parameters, values, strict=True)
            viewed, core.builder.line = _viewed(entry) if entry.is_fragment else set(), function.where
            converted = [
                _argument(frame, f"%{name}", kind, x, entry.is_fragment and name not in viewed)
                for (name, kind), x in pairs
            ]
            kinds = [kind for _, kind in function.body.parameters]
            buffers = [
                (x.tile, array) for kind, x, array in zip(kinds, converted, values, strict=True) if _is_on_chip(kind)
            ]
            with _filled(core.builder, buffers):
                frame = run_function(core, function, converted)
                core.builder.line = function.where
            for name, value in _results(function, frame).items():
                _deliver(name, value, arguments.tensors)
        except PtoError as error:
            raise error._at(function.where) from None


def _stated_shape(kind: Type | None) -> tuple[int, ...] | None:
    shape = kind.shape if isinstance(kind, GlobalType | TileType) else None
    return tuple(size or 0 for size in shape) if shape and None not in shape else None


def _is_on_chip(kind: Type | None) -> bool:
    return isinstance(kind, GlobalType) and kind.space != GLOBAL


def _is_same_number(given: Any, number: Any) -> bool:
    if (given := known_number(given)) is None:
        return False
    if given == number == 0:
        return bool(np.signbit(given) == np.signbit(number))
    return bool(given == number or (given != given and number != number))


def _target(attributes: Mapping[str, Any]) -> TargetName:
    if (device := attributes.get("pto.device-spec")) and "pto.target_arch" not in attributes:
        return "a5" if re.search("950|910_95", str(device)) else "a2a3"
    if (arch := str(attributes.get("pto.target_arch", "a5")).lower()) not in _TARGETS:
        raise PtoError(f"the target {arch!r} is not supported; choose a2a3, a3 or a5")
    return _TARGETS[arch]


def _viewed(function: Function) -> set[str]:
    """The values of a fragment that its loads and stores take as global memory."""
    names = set[str]()
    for op in function.body.walk():
        uses = [
            item.text
            for item in (*op.operands, *op.groups.get("ins", ()), *op.groups.get("outs", ()))
            if isinstance(item, Name)
        ]
        if op.name.startswith(("tload", "tstore", "mgather", "mscatter", "partition_view")):
            is_last = op.name.startswith(("tstore", "mscatter")) or (op.name == "tload" and "outs" not in op.groups)
            names.update(uses[-1:] if is_last else uses[:1])
    return names


def _outputs(function: Function) -> set[str]:
    """The parameters that are first met as a tile to write, which therefore need not be given."""
    seen, outputs = _viewed(function), set[str]()
    for op in function.body.walk():
        outs = {item.text for item in op.groups.get("outs", ()) if isinstance(item, Name)}
        seen.update(name.text for name in op.uses() if name not in op.groups.get("outs", ()) and op.name != "tassign")
        outputs |= outs - seen
    return outputs


def _argument(frame: Frame, name: str, kind: Type | None, given: Any, prefers_tile: bool) -> Any:
    if given is None and prefers_tile:
        return make_tile(frame, kind) if isinstance(kind, TileType) else None
    if isinstance(kind, ScalarType):
        if isinstance(given, Window):
            raise PtoError(f"{name} is {kind.name}, so it takes a number, not an array")
        return typed(name, given, kind)
    if isinstance(kind, OtherType | PackedType):
        raise PtoError(f"{name} has the type {getattr(kind, 'text', 'vector')}, which is not supported")
    if isinstance(kind, RegisterType | MaskType):
        raise PtoError(f"{name} is a register, which exists only inside a vector scope; a launch cannot pass one")
    if not isinstance(given, Window):
        if kind is None or kind == Unstated(False):
            return given
        raise PtoError(f"{name} takes an array, not {'None' if given is None else describe(given)}")
    if isinstance(kind, GlobalType | TileType):
        is_alike = {kind.dtype, given.dtype} <= set(INTEGERS) and kind.dtype.size == given.dtype.size
        if kind.dtype.numpy != given.dtype.numpy and not is_alike:
            raise PtoError(f"{name} takes {kind.dtype}, not {given.dtype}{mismatch_hint(kind.dtype, given.dtype)}")
        given = given._replace(dtype=kind.dtype)
    if isinstance(kind, GlobalType):
        return _on_chip(frame, name, kind, given) if _is_on_chip(kind) else _global(name, kind, given)
    return (
        _preloaded(frame, name, kind, given)
        if isinstance(kind, TileType) or kind == Unstated(True) or prefers_tile
        else given
    )


def _on_chip(frame: Frame, name: str, kind: GlobalType, array: Window) -> Pointer:
    """To a buffer of its own, which starts as a copy of the array."""
    if kind.space != "vec":
        raise PtoError(f"{name} points into {kind.space} memory; a launch can pass only gm and ub pointers")
    tile = _preloaded(frame, name, None, _flat(array, U8 if kind.dtype.bits < 8 else kind.dtype))
    frame.builder.name_tile(tile.ref, name)
    return Pointer(Window(tile.ref.memory, tile.ref.start, kind.dtype, (), ()), tile.ref)


@contextmanager
def _filled(builder: CoreBuilder, buffers: list[tuple[TileRef, Window]]) -> Iterator[None]:
    """The function starts once its buffers are filled, and they go back to their arrays once it has ended."""
    if buffers:
        builder.issue(PIPE_BARRIER, PIPE_BARRIER.pack(Pipe.ALL))
    yield
    if buffers:
        builder.issue(PIPE_BARRIER, PIPE_BARRIER.pack(Pipe.ALL))
    for tile, array in buffers:
        builder.issue(DUMP, DUMP.pack(_flat(array, tile.dtype), tile))


def _flat(array: Window, dtype: DType) -> Window:
    return Window.dense(array.memory, array.start, dtype, (1, prod(array.shape)))


def _global(name: str, kind: GlobalType, array: Window) -> Pointer | Window:
    if kind.shape is None:
        return Pointer(array._replace(shape=(), strides=()))
    if None not in kind.shape:
        shape = tuple(size or 0 for size in kind.shape)
    else:
        shape = (*[1] * len(kind.shape), *array.shape)[-len(kind.shape) :]
    if prod(shape) != prod(array.shape) or any(a not in (None, b) for a, b in zip(kind.shape, shape, strict=True)):
        raise PtoError(f"{name} is {dims(size or '?' for size in kind.shape)}, but its array is {dims(array.shape)}")  # type: ignore[misc]
    return Window.dense(array.memory, array.start, array.dtype, shape)


def _preloaded(frame: Frame, name: str, kind: Type | None, array: Window) -> TileHandle:
    """A tile parameter takes an array of its valid shape, or of its whole shape."""
    rows, columns = array.valid
    if isinstance(kind, TileType):
        tile = make_tile(frame, kind, (rows, columns))
    else:
        shape = rows, round_up(columns, BLOCK_BYTES // array.dtype.size)
        tile = TileHandle(frame.builder, unplaced(frame.builder, shape, array.dtype), array.valid)
    if array.valid not in (tile.ref.packed(tile.ref.valid), tile.ref.packed(tile.shape)):
        raise PtoError(f"{name} is a {dims(tile.ref.valid)} tile, but its array is {dims(array.shape)}")
    preload(tile, array)
    frame.core.settings["argument", tile] = array
    return tile


def _results(function: Function, frame: Frame) -> dict[str, Any]:
    if function.results is None:
        function.results = _result_names(function)
    return {name: frame.values[name] for name in function.results if isinstance(frame.values.get(name), TileHandle)}


def _result_names(function: Function) -> list[str]:
    """The tiles that it returns and the tile parameters that it writes. For a fragment, also those never read."""
    ops, parameters = list(function.body.walk()), dict(function.body.parameters)
    names = [
        item.text
        for op in ops
        for item in op.groups.get("outs", ())
        if isinstance(item, Name) and item.text in parameters
    ]
    if function.is_fragment:
        unread: dict[str, None] = {}
        for op in ops:
            written = [
                x
                for x in op.groups.get("outs") or op.operands[: not op.results and op.name[0] == "t"]
                if isinstance(x, Name)
            ]
            for name in op.uses():
                unread.pop(name.text, None)
            unread |= dict.fromkeys(
                [
                    *op.results,
                    *(name.text for name in written if not op.name.startswith(("tstore", "tprint", "tassign"))),
                ]
            )
        names = list(unread)
    if ops and (last := function.body.ops[-1]).name in RETURNS:
        names += [item.text for item in last.operands if isinstance(item, Name)]
    return names


def _deliver(name: str, tile: TileHandle, tensors: dict[Memory, Any]) -> None:
    ref = tile.ref
    shape = ref.packed(ref.valid)
    memory = Memory(GLOBAL, owner=name, size=prod(shape) * ref.dtype.size)
    for other in [other for other in tensors if other.owner == name and other != memory]:
        advice = f"give it an array of that shape, not {dims(tensors[other].shape)}"
        raise PtoError(f"%{name} ends with {dims(shape)} valid elements, so {advice}")
    tensors.setdefault(memory, np.zeros(shape, ref.dtype.numpy))
    tile.builder.issue(DUMP, DUMP.pack(Window.dense(memory, 0, ref.dtype, shape), ref))
