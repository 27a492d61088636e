"""Makes the operands that a record lists, by their role."""

from typing import Any

from ptojax.isa.operands import Layout
from ptojax.isa.record import REQUIRED, Operand, Role
from ptojax.isa.sizes import ONE, ROWS, SAME, Extent
from ptojax.numerics.dtypes import DType

ANYWHERE: dict[str, Any] = {"spaces": (), "layouts": ()}
EITHER_WAY: tuple[Layout, ...] = ("row_major", "col_major")


def source(name: str, extent: Extent | None = SAME, type: str | DType | None = "T", **more: Any) -> Operand:
    return Operand(name, "in", type=type, extent=extent, **more)


def result(name: str, extent: Extent | None = SAME, type: str | DType | None = "T", **more: Any) -> Operand:
    return Operand(name, more.pop("role", "out"), type=type, extent=extent, **more)


def for_each_row(name: str, type: str | DType, role: Role = "in", **more: Any) -> Operand:
    """A tile whose first column has a value for each row of the other operands."""
    return Operand(name, role, type=type, extent=(~ROWS, ~ONE), layouts=EITHER_WAY, **more)


def global_window(name: str, role: Role, type: str | None = "T", extent: Extent | None = None) -> Operand:
    return Operand(name, role, "window", type, extent)


def scalar(name: str, type: str | DType = "T", kind: str = "scalar") -> Operand:
    return Operand(name, "in", kind, type, None)


def attribute(name: str, kind: Any, default: Any = REQUIRED, role: Role = "attribute", **more: Any) -> Operand:
    return Operand(name, role, kind, None, None, default, **more)


DST, SRC, SRC0, SRC1 = result("dst"), source("src"), source("src0"), source("src1")
SCALAR, TMP = scalar("scalar"), Operand("tmp", "tmp", type=None, extent=None, layouts=())
