"""What the stand-in modules hold. A name that they lack can be imported, but using it is an error that names it."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.pypto import language
from ptojax.frontends.pypto.declarations import Unsupported
from ptojax.frontends.pypto.keys import TilingKeyField
from ptojax.shim import chip, profiler

_SUBMODULES = {
    "pypto_pro": ("language", "runtime"),
    "pypto_pro.runtime": ("jit", "pipeline", "platform", "tilingkey"),
    "torch_npu": ("npu", "profiler"),
}
"""They load with their package. Imported later, one would replace the package's member of its name."""


def _options(**options: Any) -> Callable[[Any], Any]:
    """These steer the vendor's compiler passes, and change no result."""
    return lambda function: function


def contents(module: str) -> dict[str, Any]:
    for name in _SUBMODULES.get(module, ()):
        import_module(f"{module}.{name}")
    members: dict[str, Any] = {}
    if module == "pypto_pro.language":
        return {name: getattr(language, name) for name in (*language.__all__, "__all__", "__getattr__")}
    if module in ("pypto_pro", "pypto_pro.runtime", "pypto_pro.runtime.jit"):
        members = {"jit": language.jit}
    elif module == "pypto_pro.runtime.platform":
        members = {x.__name__: x for x in (chip.get_platform_info, chip.NpuArch, chip.PlatformInfo)}
    elif module == "pypto_pro.runtime.pipeline":
        members = {"PipelineConfig": language.pipeline.PipelineConfig, "stage": language.pipeline.stage}
    elif module == "pypto_pro.runtime.tilingkey":
        members = {"TilingKeyField": TilingKeyField}
    elif module.startswith("pypto_pro.language.parser.diagnostics"):
        members = dict.fromkeys(("ParserError", "ParserSyntaxError", "ParserTypeError"), PtoError)
    elif module == "pypto":
        members = {"options": _options, "platform": chip.Platform()}
    elif module == "torch_npu.profiler":
        members = profiler.MEMBERS
    elif module in ("torch_npu", "torch_npu.npu"):
        import_module("torch")  # first, since loading torch attaches `device` to it
        from ptojax.shim.device import NPU, TORCH_NPU

        members = TORCH_NPU if module == "torch_npu" else vars(NPU)
    return members | {"__getattr__": partial(getattr, Unsupported(module))}
