"""Issuing, from a Python kernel, what no intrinsic would."""

from ptojax import GlobalTensor, Tile
from ptojax.builder import calls
from ptojax.builder.core import current_builder


def issue(op, operands):
    current_builder(op.name).issue(op, operands)


def use(op, given):
    """One form of an instruction, whether or not these operands would select it."""
    held = {
        k: x._handle if isinstance(x, Tile) else x._window if isinstance(x, GlobalTensor) else x
        for k, x in given.items()
    }
    issue(op, calls.bound(op, calls.operands_of(op, held), held))
