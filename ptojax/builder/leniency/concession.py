"""What a concession is, and the one step that several of them share."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeAlias

from ptojax.errors import Kind, Severity, dims
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import Pair


class Warn(Protocol):
    def __call__(self, kind: Kind, fault: str, severity: Severity = "warning") -> None:
        """Even after an error, the run goes on."""


Concession: TypeAlias = Callable[[Instruction, Operands, Warn], Operands]
"""Gives the operands that the chip would act on."""


def using(
    valids: Mapping[str, Pair], o: Operands, warn: Warn, verdict: str = "a debug build would stop here"
) -> Operands:
    """The operands with these valid shapes, where the tiles hold them."""
    for name, valid in valids.items():
        tile = getattr(o, name)
        if valid != tile.valid and tile.holds(valid):
            o = o._replace(**{name: tile._replace(valid=valid)})
            if all(valid):
                fault = f"the valid shape of {name} is {dims(tile.valid)}, but {dims(valid)} of it is used"
                warn("constraint", f"{fault}; {verdict} [rule valid-shape]")
    return o
