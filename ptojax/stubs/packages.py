"""The stubs of `ptojax`, `ptojax.isa` and `ptojax.isa.vf`, which stand beside their `__init__.py`."""

import inspect
from collections.abc import Iterable, Mapping
from inspect import Parameter
from pathlib import Path
from types import ModuleType

import ptojax
from ptojax import isa
from ptojax.isa import vf
from ptojax.isa.record import Pipe
from ptojax.isa.tile import FORMS, MULTI_CARD
from ptojax.isa.vf.ops import OPERATIONS
from ptojax.stubs.signatures import Signatures
from ptojax.stubs.syntax import docstring, exports, function, signature, typed

_HEAD = """\
# Made from the records by `make generate`; do not edit it.
# Some forms differ only in where their tiles are, which no type says.
# mypy: disable-error-code="overload-cannot-match"
# pyright: reportOverlappingOverload=false"""
_IMPORTS = """\
from collections.abc import Sequence
from typing import Final, Literal, NoReturn, SupportsIndex, overload

from ptojax.isa.hints import Array, ElementType, Number, PipeLike, Result, Sizes
from ptojax.isa.operands import Pad
from ptojax.targets import TargetName"""
_PIPES = {
    Pipe.S: "The scalar unit's pipe, which runs the kernel's own code.",
    Pipe.V: "The vector unit's pipe.",
    Pipe.M: "The cube's pipe, which multiplies matrices.",
    Pipe.MTE1: "The pipe that moves tiles from mat memory to the cube's operands.",
    Pipe.MTE2: "The pipe that loads from global memory.",
    Pipe.MTE3: "The pipe that stores to global memory.",
    Pipe.FIX: "The pipe that takes results out of an accumulator.",
    Pipe.ALL: "All the pipes of a core, for a barrier.",
}


def shipped_stubs() -> dict[Path, str]:
    stubs = {ptojax: _top_level(), isa: _pure_functions(), vf: _register_functions()}
    return {Path(inspect.getfile(module)).with_suffix(".pyi"): text for module, text in stubs.items()}


def _top_level() -> str:
    typer = Signatures()
    made = {pipe.value: f"{pipe.value}: Final = Pipe.{pipe.name}\n{docstring(_PIPES[pipe])}" for pipe in Pipe}
    for name, forms in FORMS.items():
        made[name] = function(name, typer.of_intrinsic(forms), getattr(ptojax, name).__doc__)
    return _stub(ptojax, made | _refused(MULTI_CARD), {Pipe, *typer.classes})


def _pure_functions() -> str:
    typer, made = Signatures(), {}
    for name in (name for name in isa.__all__ if name.upper() in FORMS):
        forms = [typer.of_pure_function(op) for op in FORMS[name.upper()] if op.meaning]
        made[name] = function(name, forms, getattr(isa, name).__doc__)
    return _stub(isa, made | _refused(map(str.lower, MULTI_CARD)), typer.classes)


def _register_functions() -> str:
    typer = Signatures()
    made = {
        name: function(name, [typer.of_register_function(op, inspect.signature(getattr(vf, name)))], op.summary)
        for name, op in OPERATIONS.items()
    }
    return _stub(vf, made, typer.classes)


def _refused(names: Iterable[str]) -> dict[str, str]:
    anything = Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)
    raising = signature((typed(x, "object") for x in anything), "NoReturn")
    return {name: function(name, [raising], "Multi-card communication, which is not supported.") for name in names}


def _stub(module: ModuleType, made: Mapping[str, str], classes: Iterable[type]) -> str:
    """What `module` exports but does not make is imported from its home."""
    homes = {kind.__name__: kind.__module__ for kind in classes}
    for name in (name for name in module.__all__ if name not in made):
        value = getattr(module, name)
        homes[name] = module.__name__ if isinstance(value, ModuleType) else value.__module__
    imports = sorted(f"from {home} import {x}" + f" as {x}" * (x in module.__all__) for x, home in homes.items())
    parts = _HEAD, docstring(str(inspect.getdoc(module))), "\n".join([_IMPORTS, *imports])
    return "\n\n".join([*parts, exports(module.__all__), *made.values()]) + "\n"
