"""`torch.npu` and "npu" devices. Their tensors are ordinary CPU tensors, and launches finish before they return."""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from ptojax.builder.fixpipe import SIGNED_RESULT
from ptojax.errors import PtoError
from ptojax.frontends.pypto.declarations import Namespace
from ptojax.isa.steps import bind, jitted
from ptojax.launch.sharing import from_torch
from ptojax.numerics.convert import convert
from ptojax.numerics.dtypes import F32, HIF8
from ptojax.numerics.formats import VFRoundMode
from ptojax.shim import chip, formats, storages, streams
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
            result = formats.on_matrices(func, args, kwargs)
            leaves_device = func is torch.Tensor.cpu or (func is torch.Tensor.to and device == "cpu")
            is_copied = leaves_device and result is args[0]
            return formats.on_matrices(torch.clone, [result], {}) if is_copied else result
        args = tuple("cpu" if argument is device else argument for argument in args)
        result = formats.on_matrices(func, args, kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
        if isinstance(result, torch.Tensor):
            if func in (torch.Tensor.to, torch.as_tensor) and not hasattr(result.untyped_storage(), _ON_DEVICE):
                result = result.clone()
            setattr(result.untyped_storage(), _ON_DEVICE, True)
        return result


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


NPU = Namespace(
    "torch.npu",
    **streams.MEMBERS,
    config=SimpleNamespace(allow_internal_format=True),
    current_device=lambda: 0,
    device_count=lambda: 1,
    empty_cache=lambda: None,
    get_device_name=lambda device=None: chip.device_properties().name,
    get_device_properties=chip.device_properties,
    get_soc_version=chip.soc_version,
    is_available=lambda: True,
    is_initialized=lambda: True,
    manual_seed=torch.manual_seed,
    manual_seed_all=torch.manual_seed,
    memory_reserved=lambda device=None: 0,
    npugraph_ex=Namespace(
        "torch.npu.npugraph_ex", scope=Namespace("torch.npu.npugraph_ex.scope", limit_core_num=streams.limit_core_num)
    ),
    set_device=lambda device: None,
    synchronize=storages.synchronise,
)
TORCH_NPU = {
    "npu": NPU,
    "npu_dtype_cast": _cast,
    "npu_trans_quant_param": _quantisation_words,
    "npu_swiglu": _swiglu,
    "hifloat8": HIF8,
    "Format": formats.Format,
    "empty_with_format": formats.empty_with_format,
    "get_npu_format": formats.get_npu_format,
    "npu_format_cast": formats.npu_format_cast,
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
