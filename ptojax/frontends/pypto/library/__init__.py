"""The functions that a kernel calls as `pl.name`. Each takes the `Core` first, and uses the records of the tile ISA."""

from ptojax.frontends.pypto.declarations import Builtin
from ptojax.frontends.pypto.library import arithmetic, cube, moves, placement, system, transfers, values

FUNCTIONS = {
    name: Builtin(f"pl.{name}", function, is_scalar=name in values.OF_SCALARS)
    for family in (arithmetic, cube, moves, placement, system, transfers, values)
    for name, function in family.FUNCTIONS.items()
}
SYSTEM = {name: Builtin(f"pl.system.{name}", function) for name, function in system.SYSTEM.items()}
