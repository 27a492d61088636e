"""Intrinsics that take a GlobalTensor."""

from ptojax.builder.descriptors import lined_up
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.library.instructions import arguments_of, issue
from ptojax.frontends.cpp.operands import Tensor


@handles("TLOAD", "TPREFETCH", "TSTORE", "TSTORE_FP")
def _transfer(core: Core, call: Call) -> None:
    args, kwargs = arguments_of(call)
    is_store = call.name.startswith("TSTORE")
    tile, tensor = [*args, None][:2][:: -1 if is_store else 1]
    if not (isinstance(tile, TileHandle) and type(tensor) is Tensor):
        raise PtoError(f"{call.name} takes {'a GlobalTensor and a Tile' if is_store else 'a Tile and a GlobalTensor'}")
    moved, window, attributes = lined_up(core.builder, "TSTORE" if is_store else "TLOAD", tile.ref, *tensor)
    tile = tile if moved == tile.ref else TileHandle.seeing(core.builder, moved)
    name = "TSTORE_FP" if is_store and isinstance([*args, None][2], TileHandle) else call.name
    issue(core, name, [*([window, tile] if is_store else [tile, window]), *args[2:]], {**kwargs, **attributes})
