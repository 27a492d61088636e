"""A kernel around one instruction, for replaying vectors, for sweeps and for tests."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ptojax.builder.core import current_builder
from ptojax.frontends.python import INTRINSICS, ConvTile, Tile
from ptojax.isa.hints import Location
from ptojax.isa.operands import TRANSPOSED, Layout, Pad
from ptojax.isa.regions import Pair
from ptojax.isa.tile.memory import DUMP, PRELOAD
from ptojax.numerics.dtypes import DType


class TileSpec(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType
    valid: Pair | None = None
    loc: Location = "vec"
    layout: Layout | None = None
    pad: Pad | None = None
    address: int | None = None
    walk: Mapping[str, Any] | None = None
    """Makes it a ConvTile, with these arguments."""


class WindowSpec(NamedTuple):
    """The first rows and columns of a tensor."""

    shape: Pair
    dtype: DType
    valid: Pair


def result_name(operand: str) -> str:
    return f"{operand}.after"


def packed_axis(spec: TileSpec | WindowSpec) -> int:
    return 0 if isinstance(spec, TileSpec) and spec.layout in TRANSPOSED else 1


def unpacked(pairs: Any, spec: TileSpec | WindowSpec) -> Any:
    """A NumPy or JAX array with one 4-bit code in each byte, where memory holds two."""
    axis = packed_axis(spec)
    codes = pairs.__array_namespace__().stack([pairs & 15, pairs >> 4], axis=axis + 1)
    return codes.reshape((-1, pairs.shape[1]) if axis == 0 else (len(pairs), -1))


def body_around(instruction: str, operands: Mapping[str, Any], attributes: Mapping[str, Any]) -> Callable[..., None]:
    """The code of a kernel. `operands` holds a spec, or a number, for each in turn; `attributes` go by name.

    It takes tensors by name. One called as a tile fills all of that tile beforehand, and one called as a number
    replaces it. One with a tile's `result_name` gets its valid region afterwards.
    """

    def single(**tensors: Any) -> None:
        issue = current_builder(instruction).issue
        made = {name: make_operand(spec, tensors.get(name)) for name, spec in operands.items()}
        for name, tile in made.items():
            if isinstance(tile, Tile) and name in tensors:
                issue(PRELOAD, PRELOAD.pack(tile._ref, tensors[name]._window))
        INTRINSICS[instruction](*made.values(), **attributes)
        for name, tile in made.items():
            if result_name(name) in tensors:
                issue(DUMP, DUMP.pack(tensors[result_name(name)]._window, tile._ref))

    single.__name__ = instruction
    return single


def make_operand(spec: Any, tensor: Any) -> Any:
    if isinstance(spec, WindowSpec):
        return tensor[: spec.valid[0], : spec.valid[1]]
    if not isinstance(spec, TileSpec):
        return spec if tensor is None else tensor
    if spec.walk is not None:
        return ConvTile(spec.shape, spec.dtype, **spec.walk)
    tile = Tile((spec.shape[0], spec.shape[1]), spec.dtype, spec.loc, spec.layout, spec.valid, spec.pad)
    if spec.address is not None:
        INTRINSICS["TASSIGN"](tile, spec.address)
    return tile
