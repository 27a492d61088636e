"""The functions that a kernel calls as `pl.name`. Each takes the `Core` first, and uses the records of the tile ISA."""

from ptojax.frontends.pypto.declarations import Builtin
from ptojax.frontends.pypto.library import (
    arithmetic,
    atomics,
    control,
    convolution,
    cube,
    hints,
    moves,
    placement,
    system,
    transfers,
    values,
)

_ONLY_ISSUING = {*arithmetic.ONLY_ISSUING, *cube.PRODUCTS, *moves.FUNCTIONS}
FUNCTIONS = {
    name: Builtin(f"pl.{name}", function, name in values.OF_SCALARS, name in _ONLY_ISSUING, transfers.REACHES.get(name))
    for family in (arithmetic, atomics, control, convolution, cube, moves, placement, system, transfers, values)
    for name, function in family.FUNCTIONS.items()
}
SYSTEM = {
    name: Builtin(f"pl.system.{name}", function, only_issues=name in system.ORDERING)
    for name, function in (system.SYSTEM | hints.SYSTEM | cube.SYSTEM).items()
}
