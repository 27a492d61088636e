"""The types of PTO assembly, in all their spellings."""

import re
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from ptojax.errors import PtoError, listing
from ptojax.isa.operands import Layout, Pad
from ptojax.isa.regions import GLOBAL
from ptojax.numerics.dtypes import DType
from ptojax.targets import LOCATIONS, REGISTER_BYTES
from ptojax.trace.printing.spelling import ELEMENT_TYPES, LAYOUTS, PADS

Size: TypeAlias = int | None
"""None where the text has `?`."""


class ScalarType(NamedTuple):
    name: str
    bits: int
    dtype: DType | None
    """None for `i1`, `f64` and other widths that no tile has."""

    @property
    def is_float(self) -> bool:
        return self.name[0] in "fb"


_PACKINGS = {"0": 0, "null": 0, "2": 2, "row_plus_one": 2}
"""Any other value of `compact` packs tightly."""


class TileType(NamedTuple):
    """As written. Where the manual writes `<...>`, the type is `Unstated`."""

    shape: tuple[int, int]
    dtype: DType
    valid: tuple[Size, Size]
    loc: str | None
    layout: Layout | None
    fractal: int
    pad: Pad | None
    buffers: int = 1
    """Of the tiles in a multi-buffer."""
    counts_pairs: bool = False
    """True of the assembler's 4-bit types, whose names end in x2."""
    compact: int = 0


class GlobalType(NamedTuple):
    """A pointer, which has no shape, or a view."""

    dtype: DType
    shape: tuple[Size, ...] | None
    space: str = GLOBAL
    width: int = 1
    """The elements in each short vector that it points at."""


class PackedType(NamedTuple):
    """A short vector, which a thread holds."""

    dtype: DType
    width: int


class RegisterType(NamedTuple):
    dtype: DType


class MaskType(NamedTuple):
    size: int
    """The bytes in each of its lanes."""


class Unstated(NamedTuple):
    is_tile: bool


class OtherType(NamedTuple):
    text: str


Type: TypeAlias = ScalarType | TileType | GlobalType | RegisterType | MaskType | PackedType | Unstated | OtherType
INDEX = ScalarType("index", 64, ELEMENT_TYPES["i64"])
_TILES = ("tile", "tile_buf", "multi_tile_buf")
_VIEWS = ("tensor_view", "partition_tensor_view", "tile_view", "memref", "global")
_SPACES = {"ub": "vec", "l1": "mat", "l0a": "left", "l0b": "right", "l0c": "acc", "bt": "bias", "fb": "scaling"}
_SHAPED = re.compile(r"((?:(?:[0-9]{1,18}|\?)x)*)(.*)")


def scalar_type(text: str) -> ScalarType | None:
    if match := re.fullmatch(r"(?:[su]?i|b?f)([1-9][0-9]?)", text):
        return ScalarType(text, int(match[1]), ELEMENT_TYPES.get(text)) if int(match[1]) <= 64 else None
    return INDEX if text == "index" else None


@lru_cache(maxsize=4096)
def read_type(text: str) -> Type:
    head, _, body = re.sub(r"//.*|\s", "", text).partition("<")
    name, body = head.removeprefix("!").removeprefix("pto."), body.removesuffix(">")
    if scalar := scalar_type(name):
        return scalar
    if name.startswith("vmi."):
        raise PtoError(f"{head} belongs to the vmi dialect, which is not supported")
    if name in ("vreg", "mask"):
        return _register_type(body) if name == "vreg" else _mask_type(body)
    if name in ("vector", "hif8x2") and (pack := _packed_type(body or "2xhif8")):
        return pack
    is_tile = name in _TILES or (not name and "=" in body)
    if "..." in body or "dtype" in re.split("[,x]", body) or name == "dtype" or (is_tile and not body):
        return Unstated(is_tile)
    items = re.findall(r"(?:[^,<]|<[^>]*>)+", body)
    if is_tile and items and "<" in items[0]:
        inner = read_type(items[0])
        return (
            inner._replace(buffers=_count(dict(_pairs(items[1:])), "count", 1))
            if isinstance(inner, TileType)
            else inner
        )
    if is_tile:
        return _tile_type(items)
    if name == "ptr" or name in _VIEWS:
        return _global_type(name, items or [""])
    return OtherType(head)


def _element(text: str) -> DType:
    if (dtype := ELEMENT_TYPES.get(text.removeprefix("!pto."))) is None:
        raise PtoError(f"unsupported element type {text!r}")
    return dtype


def _shaped(text: str) -> tuple[tuple[Size, ...], str]:
    match = _SHAPED.fullmatch(text)
    assert match
    return tuple(None if size == "?" else int(size) for size in match[1].split("x")[:-1]), match[2]


def _packed_type(text: str) -> PackedType | None:
    shape, element = _shaped(text)
    dtype = ELEMENT_TYPES.get(element.removeprefix("!pto."))
    return PackedType(dtype, shape[0] or 1) if dtype and shape in ((1,), (2,), (4,), (8,)) else None


def _global_type(name: str, items: list[str]) -> GlobalType:
    shape, element = _shaped("i64" if (name, items[0]) == ("ptr", "f64") else items[0])
    spaces = [re.split("[<>]", item.rstrip(">"))[-1] for item in items[1:] if name == "ptr" or "address_space" in item]
    space = _SPACES.get(spaces[0], spaces[0]) if spaces else GLOBAL
    if name == "ptr" and isinstance(pack := read_type(element), PackedType):
        return GlobalType(pack.dtype, None, space, pack.width)
    return GlobalType(_element(element), None if name == "ptr" or not shape else shape, space)


def _register_type(text: str) -> RegisterType:
    shape, element = _shaped(text)
    if shape != (count := REGISTER_BYTES // (dtype := _element(element)).size,):
        raise PtoError(f"a register has {REGISTER_BYTES} bytes, which are {count}x{element}")
    return RegisterType(dtype)


def _mask_type(text: str) -> MaskType:
    if text not in ("b8", "b16", "b32", "b64"):
        raise PtoError("a mask is for lanes of b8, b16 or b32")
    return MaskType(int(text[1:]) // 8)


def _pairs(items: list[str]) -> list[tuple[str, str]]:
    """Keys and values. An item without a key takes the first free one that its form allows."""
    pairs: dict[str, str] = {}
    for item in items:
        key, _, value = item.rpartition("=")
        shape, element = _shaped(value)
        if not key and len(shape) == 2:
            pairs |= {"rows": str(shape[0]), "cols": str(shape[1]), "dtype": element}
            continue
        word = re.sub("(?<=[a-z])(?=[A-Z])", "_", value).lower()
        if word in LOCATIONS:
            keys = ["loc"]
        elif word in ("row_major", "col_major", "none_box"):
            keys = ["blayout", "slayout"]
        else:
            keys = ["rows", "cols", "fractal", "pad"] if value.isdigit() else ["pad"] if word in PADS else ["dtype"]
        if not (key := key or next((key for key in keys if key not in pairs), "")) or key in pairs:
            raise PtoError(f"{item!r} is out of place in a tile type")
        pairs[key] = value if key == "dtype" else word
    return list(pairs.items())


def _count(fields: dict[str, str], key: str, default: int | None = None) -> int:
    text = fields.pop(key, str(default))
    if not re.fullmatch("[0-9]{1,18}", text):
        raise PtoError(f"a tile type needs a whole number for {key}" + ("" if text == "None" else f", not {text!r}"))
    return int(text)


def _tile_type(items: list[str]) -> TileType:
    fields = dict(_pairs(items))
    counts_pairs = fields.get("dtype", "").endswith("x2")
    shape, dtype = (_count(fields, "rows"), _count(fields, "cols")), _element(fields.pop("dtype", ""))
    if "valid" in fields:
        fields["v_row"], _, fields["v_col"] = fields.pop("valid").partition("x")
    rows, columns = (
        None if fields.get(key) in ("?", "-1") and fields.pop(key) else _count(fields, key, size)
        for key, size in zip(("v_row", "v_col"), shape, strict=True)
    )
    is_laid_out = "blayout" in fields or "slayout" in fields
    order = fields.pop("blayout", "row_major"), fields.pop("slayout", "none_box")
    loc, pad = fields.pop("loc", None), fields.pop("pad", "null")
    pad = PADS[int(pad)] if pad in ("0", "1", "2", "3") else pad
    fractal, count = _count(fields, "fractal", 512), _count(fields, "count", 1)
    packing = _PACKINGS.get(fields.pop("compact", "0"), 1)
    for what, given, choices in (("loc", loc or "vec", LOCATIONS), ("fractal", fractal, (32, 512, 1024))):
        if given not in choices:
            raise PtoError(f"a tile's {what} must be {listing(choices)}, not {given}")
    if order not in LAYOUTS or fields:
        raise PtoError(f"a tile type cannot have {listing(fields, 'and') if fields else ' with '.join(order)}")
    layout = LAYOUTS[order] if is_laid_out else None
    return TileType(shape, dtype, (rows, columns), loc, layout, fractal, _pad(pad), count, counts_pairs, packing)


def _pad(text: str) -> Pad | None:
    if text in PADS:
        return None if text == "null" else text  # type: ignore[return-value]
    if match := re.fullmatch(r"value\((.*)\)", text):
        for parse in (int, float):
            try:
                return parse(match[1])
            except ValueError:
                continue
    raise PtoError(f"a tile's pad must be 0 to 3, not {text!r}")
