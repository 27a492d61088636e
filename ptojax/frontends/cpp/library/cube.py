"""Moves between tiles, with the quirks of their overloads, and the mode in which the cube multiplies."""

from typing import Any

from ptojax.builder import calls
from ptojax.builder.moves import MOVES
from ptojax.builder.tiles import TileHandle
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.library.instructions import arguments_of, issue
from ptojax.numerics.dtypes import F32, I8

_Arguments = tuple[str, list[Any], dict[str, Any]]


@handles(*MOVES)
def _move(core: Core, call: Call) -> None:
    name, (args, kwargs) = call.name, arguments_of(call)
    if len(args) > 1 and all(isinstance(given, TileHandle) for given in args[:2]):
        if args[1].space == "acc":
            name, args, kwargs = _out_of_acc(core, name, args, kwargs)
        elif args[1].space == "vec" and args[1].ref.dtype.bits == 4:
            args = _of_pairs(name, args)
    issue(core, name, args, kwargs)


@handles("SetMadTF32Mode", "ResetMadMode")
def _shorten(core: Core, call: Call) -> None:
    """In C++ each chip's short float is called TF32."""
    _, mode = arguments_of(call)
    calls.call(core.builder, f"SET{core.builder.target.short_float or 'TF32'}MODE", [bool(mode)], mode)


def _out_of_acc(core: Core, name: str, args: list[Any], kwargs: dict[str, Any]) -> _Arguments:
    """A scale, which is a word or a tile of them, may stand between src and the origin."""
    (dst, src, *rest), stem = args, name.removesuffix("_FP")
    has_scale = bool(rest) and (stem == "TMOV" or len(rest) > 2 or isinstance(rest[0], TileHandle))

    def ignored(what: str) -> None:
        core.builder.warn("constraint", f"{name} on {core.builder.target}: the vendor's library ignores {what}")

    if has_scale and src.ref.dtype is dst.ref.dtype is F32 and _is_scale(name, rest[0]):
        ignored("the scale of a move from f32 to f32 [rule pre-quant]")
        return stem, [dst, src, None, *rest[1:]], kwargs
    if has_scale:
        return f"{stem}_FP" if isinstance(rest[0], TileHandle) else name, args, kwargs
    if name == "TEXTRACT" and dst.space == "vec" and "mode" not in kwargs and kwargs.pop("relu", False):
        ignored("NormalRelu in this overload; put AccToVecMode::SingleModeVec0 before it [rule relu]")
    return name, [dst, src, None, *rest] if name == stem else args, kwargs


def _is_scale(name: str, given: Any) -> bool:
    return given.space == "scaling" if isinstance(given, TileHandle) else type(given) is int and "_FP" not in name


def _of_pairs(name: str, args: list[Any]) -> list[Any]:
    """An element of a 4-bit type is a byte in C++, and most moves out of vec memory count those and not its halves."""
    dst, src, third, *_ = *args, None
    if name == "TEXTRACT" and isinstance(third, TileHandle):
        return _in_two(*args)
    is_element = name == "TEXTRACT" and dst.ref.valid == (1, 1)
    counts_halves = src.ref.block and (name == "TINSERT" or (name == "TEXTRACT" and dst.space == "vec"))
    if (counts_halves and not is_element) or dst.ref.dtype is not src.ref.dtype:
        return args
    return [dst.view(dtype=I8, parent_end=None), src.view(dtype=I8, parent_end=None), *args[2:]]


def _in_two(dst0: TileHandle, dst1: TileHandle, src: TileHandle, *origins: Any) -> list[Any]:
    """The rows of src are measured in bytes, and the rectangles in halves, unless one is a single element."""
    shape, corners = (src.shape[0], 2 * src.shape[1]), list(origins)
    for dst, column in ((dst0, 1), (dst1, 3)):
        if dst.ref.valid == (1, 1) and column < len(corners) and type(corners[column]) is int:
            corners[column] *= 2
    return [dst0, dst1, src.view(shape=shape, valid=shape, parent_end=None), *corners]
