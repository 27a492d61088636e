"""Tiling keys and data-type keys: names that a kernel leaves open, and that each launch gives constant values."""

from collections.abc import Iterable, Mapping
from typing import Any

from ptojax.errors import PtoError, listing
from ptojax.numerics.dtypes import DType, find_dtype
from ptojax.trace.blame import calling_line

MAX_KEY_BITS = 64


class BadKey(PtoError, ValueError):
    """The vendor's are `ValueError`s, which its users catch."""

    def __init__(self, message: str) -> None:
        super().__init__(message, calling_line())


class TilingKeyField:
    def __init__(self, *, bits: int, values: Iterable[int]) -> None:
        self.bits, self.values = bits, tuple(values)


class Keys:
    """What `pl.jit(tiling_key=..., datatype=...)` declares."""

    def __init__(self, tiling_key: Any, datatype: Any, parameters: tuple[str, ...]) -> None:
        self._class, self._type_names = tiling_key, datatype or {}
        self._fields = {} if tiling_key is None else _fields(tiling_key)
        if not isinstance(self._type_names, dict) or not all(isinstance(x, str) for x in self._type_names.values()):
            raise BadKey(f"datatype must be a dict from parameters to the names of their types, not {datatype!r}")
        if unknown := [name for name in self._type_names if name not in parameters]:
            raise BadKey(f"datatype names {listing(unknown, 'and')}, which the kernel does not take")
        for name in (*self._fields, *self._type_names.values()):
            if name in parameters or (name in self._fields and name in self._type_names.values()):
                raise BadKey(f"{name} names two things among the kernel's parameters, key fields and data types")

    def chosen(self, given: Iterable[Any]) -> dict[str, Any]:
        """The constants for the dicts that follow the stream and the cores in a launch."""
        dicts, wanted = list(given), ["a tiling key"] * bool(self._fields) + ["data types"] * bool(self._type_names)
        if len(dicts) != len(wanted) or not all(isinstance(x, dict) for x in dicts):
            needs = f"a dict for {listing(wanted, 'and one for')}" if wanted else "no tiling key or data types"
            raise BadKey(
                f"this kernel takes {needs} after the cores, as in kernel[None, cores{', {...}' * len(wanted)}]"
            )
        return (self._key(dicts[0]) if self._fields else {}) | (self._types(dicts[-1]) if self._type_names else {})

    @property
    def names(self) -> list[str]:
        """Those of the constants that a launch gives."""
        return [*self._fields, *dict.fromkeys(self._type_names.values())]

    def by_name(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The constants for a value of each of the `names`."""
        if missing := [name for name in self.names if name not in values]:
            raise PtoError(f"the kernel's keys need a value for {listing(missing, 'and')}")
        types = {parameter: find_dtype(values[name]) for parameter, name in self._type_names.items()}
        return self.chosen(filter(None, [{name: values[name] for name in self._fields}, types]))

    def _key(self, key: Mapping[str, Any]) -> dict[str, Any]:
        _same_names("the tiling key", key, self._fields)
        for name, field in self._fields.items():
            if key[name] not in field.values:
                raise BadKey(f"the tiling key's {name} must be {listing(field.values)}, not {key[name]!r}")
        values = tuple(int(key[name]) for name in self._fields)
        if hasattr(self._class, "is_valid") and not object.__new__(self._class).is_valid(values):
            raise BadKey(f"{self._class.__name__}.is_valid refuses the tiling key {key}")
        return dict(zip(self._fields, values, strict=True))

    def _types(self, types: Mapping[str, Any]) -> dict[str, Any]:
        _same_names("the data types", types, self._type_names)
        constants: dict[str, Any] = {}
        for parameter, name in self._type_names.items():
            if not isinstance(dtype := types[parameter], DType):
                raise BadKey(f"the type of {parameter} must be a data type such as pl.DT_FP32, not {dtype!r}")
            if constants.setdefault(name, dtype) is not dtype:
                raise BadKey(f"{name} cannot be both {constants[name]} and, for {parameter}, {dtype}")
        return constants


def _same_names(what: str, given: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    if given.keys() != wanted.keys():
        raise BadKey(f"{what} must name {listing(wanted, 'and')}, not {list(given)}")


def _fields(cls: Any) -> dict[str, TilingKeyField]:
    members = vars(cls) if isinstance(cls, type) else {}
    if not (fields := {name: x for name, x in members.items() if isinstance(x, TilingKeyField)}):
        raise BadKey(f"tiling_key must be a class with TilingKeyField members, not {cls!r}")
    for name, field in fields.items():
        if type(field.bits) is not int or not 1 <= field.bits <= MAX_KEY_BITS:
            raise BadKey(f"the tiling key's {name} must have 1 to {MAX_KEY_BITS} bits, not {field.bits!r}")
        if any(type(value) is not int for value in field.values) or len(set(field.values)) != len(field.values):
            raise BadKey(f"the values of the tiling key's {name} must be distinct integers, not {field.values}")
        if not 1 <= len(field.values) <= 2**field.bits:
            raise BadKey(f"the tiling key's {name} must list 1 to {2**field.bits} values, not {len(field.values)}")
    if (bits := sum(field.bits for field in fields.values())) > MAX_KEY_BITS:
        raise BadKey(f"the fields of {cls.__name__} take {bits} bits, but a tiling key has {MAX_KEY_BITS}")
    return fields
