"""`torch.npu` and "npu" devices. Their tensors are ordinary CPU tensors, and launches finish before they return."""

import ctypes
import sys
from collections.abc import Callable
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from ptojax.builder.fixpipe import SIGNED_RESULT
from ptojax.errors import PtoError
from ptojax.frontends.pypto.declarations import Namespace
from ptojax.isa.steps import bind, jitted
from ptojax.launch.defaults import DEFAULTS
from ptojax.launch.sharing import from_torch
from ptojax.numerics.convert import convert
from ptojax.numerics.dtypes import F32, HIF8
from ptojax.numerics.formats import VFRoundMode
from ptojax.shim import storages
from ptojax.targets import DEFAULT, Target, find_target
from ptojax.trace.blame import calling_line

_ON_DEVICE = "_ptojax_is_on_npu"


def _is_npu(device: Any) -> bool:
    return isinstance(device, str) and device.partition(":")[0] == "npu"


class _NpuIsCpu(TorchFunctionMode):
    """A move between host and device must still copy, or a kernel's stores would show in both."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        storages.raise_pending()
        kwargs = kwargs or {}
        position = 0 if func is torch.device else 1 if func is torch.Tensor.to else len(args)
        device = args[position] if position < len(args) and isinstance(args[position], str) else kwargs.get("device")
        if not _is_npu(device):
            result = func(*args, **kwargs)
            leaves_device = func is torch.Tensor.cpu or (func is torch.Tensor.to and device == "cpu")
            return result.clone() if leaves_device and result is args[0] else result
        args = tuple("cpu" if argument is device else argument for argument in args)
        result = func(*args, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
        if isinstance(result, torch.Tensor):
            if func in (torch.Tensor.to, torch.as_tensor) and not hasattr(result.untyped_storage(), _ON_DEVICE):
                result = result.clone()
            setattr(result.untyped_storage(), _ON_DEVICE, True)
        return result


def _target() -> Target:
    return find_target(DEFAULTS.target or DEFAULT.name)


def _cast(tensor: torch.Tensor, dtype: Any) -> torch.Tensor:
    """HiFloat8 codes come as uint8, which is what a kernel takes them as."""
    if isinstance(dtype, torch.dtype):
        return tensor.to(dtype)
    if dtype is not HIF8 or not tensor.is_floating_point():
        raise PtoError(f"torch_npu.npu_dtype_cast from {tensor.dtype} to {dtype} is not supported", calling_line())
    encode = bind(convert, source=F32, target=HIF8, mode=VFRoundMode.CAST_ROUND, saturate=False, flush=False)
    return torch.from_numpy(np.array(jitted(encode)(from_torch("the tensor", tensor.float()))))


def _quantisation_words(scale: torch.Tensor) -> torch.Tensor:
    """The scale's f32 bits but for the low 13, which the chip ignores, with the flag for a signed result."""
    if scale.dtype is not torch.float32:
        raise PtoError(f"torch_npu.npu_trans_quant_param takes float32, not {scale.dtype}", calling_line())
    return scale.contiguous().view(torch.int32).to(torch.int64) & 0xFFFF_E000 | SIGNED_RESULT


def _swiglu(tensor: torch.Tensor, dim: int = -1) -> torch.Tensor:
    gate, value = tensor.float().chunk(2, dim)
    return (torch.nn.functional.silu(gate) * value).to(tensor.dtype)


def _properties(device: object = None) -> SimpleNamespace:
    target = _target()
    cores = {"cube_core_num": target.vector_cores // 2, "vector_core_num": target.vector_cores}
    return SimpleNamespace(name=f"{target.device[0]} (ptojax)", **cores)


_STREAM = SimpleNamespace(
    _as_parameter_=ctypes.c_void_p(1), npu_stream=1, synchronize=storages.synchronise, wait_stream=lambda other: None
)
NPU = Namespace(
    "torch.npu",
    current_device=lambda: 0,
    current_stream=lambda device=None: _STREAM,
    default_stream=lambda device=None: _STREAM,
    device_count=lambda: 1,
    empty_cache=lambda: None,
    get_device_name=lambda device=None: _properties().name,
    get_device_properties=_properties,
    get_soc_version=lambda: _target().device[1],
    is_available=lambda: True,
    is_initialized=lambda: True,
    manual_seed=torch.manual_seed,
    manual_seed_all=torch.manual_seed,
    memory_reserved=lambda device=None: 0,
    set_device=lambda device: None,
    stream=nullcontext,
    Stream=lambda device=None, priority=0: _STREAM,
    synchronize=storages.synchronise,
)
TORCH_NPU = {
    "npu": NPU,
    "npu_dtype_cast": _cast,
    "npu_trans_quant_param": _quantisation_words,
    "npu_swiglu": _swiglu,
    "hifloat8": HIF8,
}


def _address(tensor: torch.Tensor) -> int:
    address: int = super(torch.Tensor, tensor).data_ptr()
    storages.remember(tensor.untyped_storage())
    return address


def attach() -> None:
    vars(torch)["npu"] = sys.modules["torch.npu"] = NPU  # type: ignore[assignment]
    torch.Tensor.npu = lambda tensor, device=None: tensor.to("npu")  # type: ignore[attr-defined]
    torch.Tensor.data_ptr = _address  # type: ignore[method-assign, assignment]
    _NpuIsCpu().__enter__()  # type: ignore[no-untyped-call]
