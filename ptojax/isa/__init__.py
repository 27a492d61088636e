"""Every instruction as a pure function under its lower-case name: arrays in, arrays out.

Each takes its sources in the order of the C++ intrinsic, its attributes, and `target=` and `subnormals=`.
Register operations are in `ptojax.isa.vf`.
"""

from collections.abc import Callable
from functools import partial as _partial
from typing import Any

from ptojax.isa import tile as _tile
from ptojax.isa import vf
from ptojax.isa.pure import pure_function as _pure_function

_NAMES = {name.lower(): name for name, forms in _tile.FORMS.items() if forms[0].meaning}

__all__ = ["vf"]
__all__ += _NAMES


def __getattr__(name: str) -> Callable[..., Any]:
    """Functions are made on first use, which keeps the import quick."""
    if name.upper() in _tile.MULTI_CARD:
        return _partial(_tile.refuse_if_multi_card, name.upper())
    if name not in _NAMES:
        raise AttributeError(f"module 'ptojax.isa' has no attribute {name!r}")
    function = _pure_function([op for op in _tile.FORMS[_NAMES[name]] if op.meaning])
    globals()[name] = function
    return function


def __dir__() -> list[str]:
    return __all__
