"""Keys that are equal only for values which no kernel can tell apart, and which do not change when the value does."""

import struct
from collections.abc import Callable, Hashable
from enum import Enum
from typing import Any

import jax
import numpy as np

from ptojax.isa.operands import Window
from ptojax.numerics.dtypes import DType
from ptojax.numerics.host import is_traced

_OWN_KEYS = frozenset({type(None), bool, int, str, bytes, DType, Window})


class Unknowable(Exception):
    """A value that has no fingerprint."""


def fingerprint(value: Any, of_others: Callable[[Any], Hashable]) -> Hashable:
    """Of numbers, strings and plain collections of them. A subclass may have properties, so it counts as another."""
    kind: Any = type(value)
    if kind in _OWN_KEYS:
        return kind, value
    if kind is float:
        return kind, struct.pack("d", value)
    if kind in (tuple, list, dict):
        return kind, *[fingerprint(item, of_others) for item in (value.items() if kind is dict else value)]
    if _is_one_number(value):
        return kind, value.dtype, np.asarray(value).tobytes(), getattr(value, "weak_type", False)
    return kind, of_others(value)


def of_choices(value: Any) -> Hashable:
    """For the arguments of a kernel, which may also be members of an enumeration, types, or named tuples."""
    if isinstance(value, Enum | type | np.dtype):
        return value
    if isinstance(value, tuple):
        return fingerprint(tuple(value), of_choices)
    raise Unknowable


def _is_one_number(value: Any) -> bool:
    is_numpys = type(value) is np.ndarray or (isinstance(value, np.generic) and type(value) is value.dtype.type)
    is_concrete = is_numpys or (isinstance(value, jax.Array) and not is_traced(value))
    return is_concrete and not value.shape and isinstance(value.dtype, np.dtype) and not value.dtype.hasobject
