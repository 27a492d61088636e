"""Chooses the function to run, and checks all that it can reach before anything runs."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import NamedTuple, get_args

from ptojax.errors import PtoError, listing
from ptojax.frontends.asm import vpto
from ptojax.frontends.asm.calls import forms_of
from ptojax.frontends.asm.frame import callee
from ptojax.frontends.asm.interpreter import CALLS, is_known
from ptojax.frontends.asm.mixing import mark_products
from ptojax.frontends.asm.simt import launching
from ptojax.frontends.asm.syntax import MAX_NESTING
from ptojax.frontends.asm.tree import Block, Function, Name, Op
from ptojax.frontends.asm.types import Type
from ptojax.frontends.asm.vpto.marking import mark_scopes
from ptojax.frontends.asm.vpto.translation import SCOPES, STATEMENTS
from ptojax.isa.tile import FORMS, MULTI_CARD
from ptojax.trace.cores import CoreKind

_ENTRY_MARKS = {"pto.entry", "pto.kernel", "pto.aicore"}
_ORDERED_BY_HAND = {
    "record_event",
    "wait_event",
    *SCOPES,
    launching.LAUNCH,
    *launching.HANDLERS,
    *vpto.WITHOUT_AUTOMATIC_ORDER,
} | {name + suffix for name in ("set_flag", "wait_flag", "get_buf", "rls_buf") for suffix in ("", "_dyn")}


class Program(NamedTuple):
    entry: Function
    partner: Function | None
    """The vector function that runs beside a cube `entry`."""
    kinds: set[CoreKind]
    """Those of the cores that it has code for."""
    has_synchronisation: bool
    """Otherwise the assembler would insert it, which it never does around VPTO."""


def link(functions: Mapping[str, Function], name: str | None) -> Program:
    entry, partner = [*_chosen(functions, name), None][:2]
    assert entry
    kinds: set[str | None] = set()
    depths: dict[Function, int] = {}
    for function in filter(None, (entry, partner)):
        _Checker(functions, kinds, depths).function(function, (), 0)
    for function in depths:
        mark_scopes(function)
    reached = [op for function in depths for op in function.body.walk()]
    mark_products(reached)
    has_synchronisation = any(op.name in _ORDERED_BY_HAND or "waits" in op.attributes for op in reached)
    return Program(entry, partner, {kind for kind in get_args(CoreKind) if kind in kinds}, has_synchronisation)


def _chosen(functions: Mapping[str, Function], name: str | None) -> list[Function]:
    """One function, or else one for the cube and one for its vector cores."""
    defined = [version for function in functions.values() for version in function.versions]
    start = defined[0].where
    if name is not None:
        if name.removeprefix("@") not in functions:
            raise PtoError(f"there is no function {name!r}; the file has {_names(defined)}", start)
        return functions[name.removeprefix("@")].versions
    called = {callee(op) for function in defined for op in function.body.walk() if op.name in CALLS}
    roots = [function for function in defined if function.name not in called] or defined
    roots = [function for function in roots if function.is_public] or roots
    for chosen in (roots, [function for function in roots if _ENTRY_MARKS & function.attributes.keys()]):
        if len(chosen) == 1 or sorted(str(function.core_kind) for function in chosen) == ["cube", "vector"]:
            return sorted(chosen, key=lambda function: str(function.core_kind))
    raise PtoError(f"choose the function to run with func=, or as FILE.pto:NAME; the file has {_names(roots)}", start)


def _names(functions: list[Function]) -> str:
    return listing(dict.fromkeys(function.name for function in functions), "and")


class _Checker:
    def __init__(self, functions: Mapping[str, Function], kinds: set[str | None], depths: dict[Function, int]) -> None:
        self._functions, self._kinds, self._depths = functions, kinds, depths

    def function(self, function: Function, callers: tuple[str, ...], above: int) -> int:
        """How deep its regions and calls nest. `above` is how deep its call lies."""
        if function not in self._depths:
            self._kinds.add(function.core_kind)
            names = [name for name, _ in function.body.parameters]
            if len(set(names)) < len(names) or "" in names:
                raise PtoError(f"each parameter of @{function.name} needs a name of its own", function.where)
            free = function.body.parameters if function.is_fragment else None
            self._depths[function] = self._block(function.body, set(), (*callers, function.name), free, above)
        return self._depths[function]

    def _block(
        self,
        block: Block,
        known: set[str],
        callers: tuple[str, ...],
        free: list[tuple[str, Type | None]] | None,
        above: int,
    ) -> int:
        """A fragment's `free` values are added to its parameters."""
        own, depth = {name for name, _ in block.parameters} - known, 0
        known |= own
        for op in block.ops:
            if not is_known(op.name):
                raise PtoError(_refusal(op.name), op.where)
            made = list(_destinations(op))
            for name in op.uses():
                if (
                    name.text not in known
                    and not (name in made and free is None)
                    and name not in made[:1] * ("outs" not in op.groups)
                ):
                    if free is None:
                        raise PtoError(f"%{name.text} is not defined", name.where)
                    free.append((name.text, _stated_type(op, name)))
                    known.add(name.text)
            if op.name.startswith("section."):
                self._kinds.add(op.name.removeprefix("section."))
            if op.blocks or op.name in CALLS:
                _check_nesting(above + 2, op)  # on the way down too, or this walk would overflow the stack
                inner = [self._block(inner, known, callers, free, above + 1) for inner in op.blocks]
                depth = max(depth, *inner, self._call(op, callers, above + 1) if op.name in CALLS else 0)
                _check_nesting(above + 1 + depth, op)
            new = {*op.results, *(name.text for name in made)} - known
            own |= new
            known |= new
        known -= own
        return depth + 1

    def _call(self, op: Op, callers: tuple[str, ...], above: int) -> int:
        function = self._functions.get(name := callee(op))
        if function is None:
            raise PtoError(f"@{name} has no body in this file", op.where)
        if name in callers:
            raise PtoError(f"@{name} calls itself, which is not supported", op.where)
        return max(self.function(version, callers, above) for version in function.versions)


def _check_nesting(depth: int, op: Op) -> None:
    if depth > MAX_NESTING:
        raise PtoError(f"regions and calls nest over {MAX_NESTING} deep, the limit", op.where)


def _destinations(op: Op) -> Iterator[Name]:
    """The destination-first spelling may name a tile that is yet to be made."""
    forms = forms_of(op.name)
    makes_tile = forms and forms[0].results and forms[0].results[0].kind != "window" and not forms[0].binds
    if makes_tile and not op.results and not op.groups:
        yield from (item for item in op.operands[:1] if isinstance(item, Name))


def _stated_type(op: Op, name: Name) -> Type | None:
    if op.results and not op.result_types:  # the synchronous form gives only the result's
        return None
    for items, types in (
        (op.operands or op.groups.get("ins", []), op.types),
        (op.groups.get("outs", []), op.result_types),
    ):
        if name in items and len(types) == len(items):
            return types[items.index(name)]
    return None


def _refusal(name: str) -> str:
    if name.startswith("comm.") or name.upper() in MULTI_CARD:
        return f"pto.{name} is multi-card communication, which is not supported"
    if name.startswith("vmi."):
        return f"pto.{name} belongs to the vmi dialect, which is not supported"
    guesses = get_close_matches(name, [*(known.lower() for known in FORMS), *STATEMENTS], n=1, cutoff=0.8)
    return f"the operation {name!r} is not supported" + (f"; did you mean {guesses[0]}?" if guesses else "")
