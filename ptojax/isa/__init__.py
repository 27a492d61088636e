"""Every instruction as a pure function under its lower-case name: arrays in, arrays out.

Each takes its sources in the order of the C++ intrinsic, its attributes, and `target=` and `subnormals=`.
Register operations are in `ptojax.isa.vf`.
"""

from collections.abc import Callable
from typing import Any

from ptojax.isa import vf
from ptojax.isa.pure import pure_function as _pure_function
from ptojax.isa.tile import FORMS as _FORMS
from ptojax.isa.tile import refusing as _refusing

_NAMES = {name.lower(): name for name, forms in _FORMS.items() if forms[0].meaning}

__all__ = ["vf"]
__all__ += _NAMES


def __getattr__(name: str) -> Callable[..., Any]:
    """Functions are made on first use, which keeps the import quick."""
    function = _pure_function(_FORMS[_NAMES[name]]) if name in _NAMES else _refusing(name.upper())
    if function is None:
        raise AttributeError(f"module 'ptojax.isa' has no attribute {name!r}")
    globals()[name] = function
    return function


def __dir__() -> list[str]:
    return __all__
