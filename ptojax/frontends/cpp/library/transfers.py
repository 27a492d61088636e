"""Intrinsics that take a GlobalTensor."""

from typing import Any

from ptojax.builder.descriptors import as_declared, lined_up, report_fault
from ptojax.builder.tables import indices_of, table_of
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.library.instructions import arguments_of, issue
from ptojax.frontends.cpp.numbers import converted
from ptojax.frontends.cpp.operands import Tensor
from ptojax.isa.operands import Window
from ptojax.numerics.dtypes import U64

_TYPE_FAULTS = {
    "dynamic_fractal": ("the sizes of a fractal are DYNAMIC", "fix the last two sizes in the type"),
    "leading_sizes": ("the tensor's type has more than one matrix or row", "fix its leading sizes at 1"),
    "fixed_sizes": ("the types of the tile and the tensor fix different sizes", "make the valid shape the tensor's"),
}
"""What cc/include/ptojax/transfers.hpp finds, each with its cure."""


@handles(*_TYPE_FAULTS)
def _type_fault(core: Core, call: Call) -> None:
    fault, cure = _TYPE_FAULTS[call.name]
    text = f"{fault}, so the vendor's compiler refuses this transfer; {cure} [rule static-shape]"
    report_fault(core.builder, f"on {core.builder.target}, {text}")


@handles("TLOAD", "TSTORE", "TSTORE_FP")
def _transfer(core: Core, call: Call) -> None:
    (args, kwargs), is_store = arguments_of(call), call.name != "TLOAD"
    tile, tensor = _tile_and_tensor(call.name, args, is_store)
    moved, window, attributes = lined_up(core.builder, "TSTORE" if is_store else "TLOAD", tile.ref, *tensor)
    tile = tile if moved == tile.ref else TileHandle.seeing(core.builder, moved)
    name = "TSTORE_FP" if is_store and isinstance([*args, None][2], TileHandle) else call.name
    if name == "TSTORE" and len(args) == 3:
        kwargs["pre_quant"] = converted("TSTORE: pre_quant", args.pop(), U64)
    issue(core, name, [*([window, tile] if is_store else [tile, window]), *args[2:]], {**kwargs, **attributes})


@handles("MGATHER", "MSCATTER")
def _indexed(core: Core, call: Call) -> None:
    """Into mat memory, a gather goes by element if it has a scratch tensor, whatever its template arguments say."""
    (args, kwargs), is_store = arguments_of(call), call.name == "MSCATTER"
    tile, tensor = _tile_and_tensor(call.name, args, is_store)
    if tile.space == "mat":
        kwargs["coalesce"] = "elem" if len(args) > 3 else "row"
    is_by_row = kwargs.get("coalesce") != "elem"
    args[not is_store] = table_of(core.builder.target, tile.ref, *tensor, is_by_row)
    if is_by_row and tile.space == "vec":
        _compare_rows(core, call.name, tensor, args[not is_store])
    if len(args) > 2 and type(args[2]) is Tensor:
        args[2] = indices_of(tile.ref, *args[2], is_by_row)
    issue(core, call.name, _with_windows(args), kwargs)


def _compare_rows(core: Core, name: str, tensor: Tensor, table: Window) -> None:
    """A library that steps by the tile's rows wants the tensor's to be as long."""
    (*_, stated), (*_, pitch, _), width = tensor.descriptor.shape, tensor.descriptor.strides, table.shape[-1]
    if len(table.shape) == 2 and stated != width and table.pitch != pitch * table.dtype.size:
        fault = f"the table's rows have {stated} elements and the tile's {width}"
        outcome = f"so it does not compile, or steps by {width}; make them equal"
        report_fault(core.builder, f"{name} on {core.builder.target}: {fault}, {outcome} [rule table-shape]")


@handles("TPREFETCH", "TPRINT")
def _whole_tensor(core: Core, call: Call) -> None:
    args, kwargs = arguments_of(call)
    issue(core, call.name, _with_windows(args), kwargs)


def _tile_and_tensor(name: str, args: list[Any], is_store: bool) -> tuple[TileHandle, Tensor]:
    tile, tensor = [*args, None][:2][:: -1 if is_store else 1]
    if not (isinstance(tile, TileHandle) and type(tensor) is Tensor):
        raise PtoError(f"{name} takes {'a GlobalTensor and a Tile' if is_store else 'a Tile and a GlobalTensor'}")
    return tile, tensor


def _with_windows(args: list[Any]) -> list[Any]:
    return [as_declared(*given) if type(given) is Tensor else given for given in args]
