"""Intrinsics that take a GlobalTensor."""

from typing import Any

from ptojax.builder.descriptors import as_declared, lined_up
from ptojax.builder.tables import indices_of, table_of
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.library.instructions import arguments_of, issue
from ptojax.frontends.cpp.numbers import converted
from ptojax.frontends.cpp.operands import Tensor
from ptojax.numerics.dtypes import U64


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
    if len(args) > 2 and type(args[2]) is Tensor:
        args[2] = indices_of(tile.ref, *args[2], is_by_row)
    issue(core, call.name, _with_windows(args), kwargs)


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
