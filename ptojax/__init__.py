"""A bit-exact functional simulator of the Ascend PTO tile ISA, in JAX.

The names in the `__all__` of `ptojax`, `ptojax.isa`, `ptojax.isa.vf`, `ptojax.ops` and `ptojax.cost` are public.
Everything else is private.

PYTEST_DONT_REWRITE, or pytest warns that a package of its plugin was imported before it started.
"""

from importlib import import_module
from typing import Any

# Exports load on first use, so that `ptojax --help` need not import JAX.
_HOMES = {
    "Advice": "ptojax.advice.items",
    "CmpMode": "ptojax.numerics.elements",
    "Finding": "ptojax.errors",
    "Input": "ptojax.sweep.declaring.tensors",
    "Int64Pair": "ptojax.numerics.int64",
    "Kernel": "ptojax.launch.kernel",
    "Output": "ptojax.sweep.declaring.tensors",
    "PtoError": "ptojax.errors",
    "Sweep": "ptojax.sweep.api",
    "install_pypto": "ptojax.shim",
    "load": "ptojax.frontends",
    "parse": "ptojax.frontends.asm",
    "watch": "ptojax.launch.watching",
}
_PACKAGES = ("cost", "isa", "ops")
_TILE_API = "ptojax.frontends.python"


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted([*_PACKAGES, *_HOMES, *import_module(_TILE_API).__all__])
    if name in _PACKAGES:
        return import_module(f"ptojax.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if not name.startswith("_") and name in (*(api := import_module(_TILE_API)).__all__, *api.REFUSED):
        return getattr(api, name)
    raise AttributeError(f"module 'ptojax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
