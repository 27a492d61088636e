"""What a translation read from outside its vector functions, so that a later launch can tell whether it still holds.

Outer values enter a function only through its fixed expressions. If each of those gave a value that cannot change, then
the translation depends on nothing else, and evaluating them again is far quicker than translating again.
"""

import ast
from collections.abc import Iterable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from ptojax.frontends.pypto.memory import PlacedTile
from ptojax.frontends.pypto.scalars import exact
from ptojax.frontends.pypto.source import Source
from ptojax.frontends.pypto.structs import Array, Record, Struct
from ptojax.frontends.pypto.syntax import Syntax
from ptojax.frontends.pypto.vector import Translation, VectorInterpreter
from ptojax.isa.vf.integers import Runtime
from ptojax.numerics.dtypes import DType

_PLAIN = frozenset({int, bool, float, str, type(None), Runtime, DType, PlacedTile})


class OuterReads(NamedTuple):
    source: Source
    syntax: Syntax
    values: dict[ast.AST, Any]


def outer_reads_of(core: Any, translation: Translation, arguments: Iterable[Any]) -> list[OuterReads] | None:
    """None if it may depend on more than these."""
    if translation.reads_unseen or not all(map(_is_plain, arguments)):
        return None
    found = []
    for source in translation.sources:
        syntax, _, folded, _ = core.launch.scope(source)
        values = {node: folded[node] for node in syntax.outer if node in folded}
        if not all(node in syntax.callees or _is_plain(value) for node, value in values.items()):
            return None
        found.append(OuterReads(source, syntax, values))
    return found


def still_hold(core: Any, outer_reads: list[OuterReads]) -> bool:
    for source, syntax, values in outer_reads:
        reader = VectorInterpreter(source, core, Translation(core.line))
        try:
            if reader.syntax is not syntax or not all(_is_same(x, reader.value(node)) for node, x in values.items()):
                return False
        except Exception:
            return False  # translating says what is wrong, if it still comes there
    return True


def _is_plain(value: Any) -> bool:
    """Subclasses are not, since they may have properties."""
    if type(value) in (tuple, Record, Struct, Array):
        return all(map(_is_plain, value))
    is_ours = isinstance(value, Enum) and type(value).__module__.startswith("ptojax.")
    return type(value) in _PLAIN or is_ours or (isinstance(value, np.generic) and type(value) is value.dtype.type)


def _is_same(old: Any, new: Any) -> bool:
    if old is new or type(old) is not type(new):
        return old is new
    if type(old) is tuple:
        return len(old) == len(new) and all(map(_is_same, old, new))
    return exact(old) == exact(new) if isinstance(old, int | float | np.generic) else type(old) is str and old == new
