"""The host side of ReLU: checks the arguments, plans the launch, and gives the result in the caller's kind of array."""

import sys
from contextlib import suppress
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError, dims, listing
from ptojax.frontends.python import GlobalTensor, block_num, kernel
from ptojax.launch.kernel import MAX_CORES, Kernel
from ptojax.launch.sharing import NO_TORCH_GRADIENT, from_torch, in_native_order, needs_gradient
from ptojax.numerics import host
from ptojax.numerics.bits import poison, poisoned, rearrange
from ptojax.numerics.dtypes import DType, find_dtype, mismatch_hint
from ptojax.ops.pipeline import stream
from ptojax.ops.strategies import STRATEGIES, Recipe, Strategy
from ptojax.ops.tiling import ReluTiling, split
from ptojax.targets import DEFAULT, TargetName, find_target

MAX_DIMENSIONS = 8
MIN_BUFFER_BYTES = 512
"""Below this, the i64 kernel's masks would not fit beside its data."""


def relu(
    x: Any,
    out: Any = None,
    target: TargetName = "a2a3",
    *,
    strategy: Strategy = "ascendc",
    cores: int | None = None,
    buffer_bytes: int | None = None,
) -> Any:
    """`max(x, 0)`, computed by a multi-core tile kernel. It works under `jax.jit`, `jax.vmap` and `jax.grad`.

    x: a NumPy, JAX or torch array, or an `Int64Pair`, of up to 8 dimensions. The result is of the same kind.
        Your own `jit` or `vmap` cuts an int64 array to 32 bits before it gets here, so there pass an `Int64Pair`.
    out: a NumPy or torch array of the same shape and type, to write and return. It may be `x`.

    The other arguments are those of `relu_tiling`.
    """
    array = _array("x", x)
    source = in_native_order(array)
    _recipe(strategy, source.dtype)  # first, so that a wrong type is answered with the types of relu
    dtype, shape = host.element_type("x", source), tuple(source.shape)
    if len(shape) > MAX_DIMENSIONS:
        raise PtoError(f"x has {len(shape)} dimensions, but relu takes at most {MAX_DIMENSIONS}")
    run = relu_kernel(prod(shape), dtype, target, strategy=strategy, cores=cores, buffer_bytes=buffer_bytes)
    if out is None and not isinstance(source, np.ndarray | np.generic):
        return _on_device(run, source, dtype)
    if out is None:
        out = sys.modules["torch"].empty(shape, dtype=x.dtype) if array is not x else np.empty(shape, dtype.numpy)
    destination = _destination(out, shape, dtype)
    if host.is_traced(source):
        raise PtoError("out cannot be written under jit, vmap or grad; leave it out and use the result")
    if destination.size:
        unwritten = poisoned((destination.size,), dtype.numpy)
        with jax.ensure_compile_time_eval():
            destination[...] = host.to_numpy(run(host.to_numpy(source).ravel(), unwritten)["out"]).reshape(shape)
        if destination is not out:  # so that torch notices if a backward pass still needs the old values
            sys.modules["torch"].autograd.graph.increment_version(out)
    return out


def relu_tiling(
    size: int,
    dtype: Any,
    target: TargetName = "a2a3",
    *,
    strategy: Strategy = "ascendc",
    cores: int | None = None,
    buffer_bytes: int | None = None,
) -> ReluTiling:
    """How `relu` shares `size` elements among cores and tiles.

    strategy: "ascendc", or the older "tbe", "tbe-vlrelu" or "tbe-vmax".
    cores: how many vector cores it may use; by default 48 on a2a3 and 64 on a5.
    buffer_bytes: how much of a core's vector memory it may use; by default all.
    """
    coefficient, chip = _recipe(strategy, dtype).coefficient, find_target(target)
    capacity = chip.capacity or DEFAULT.capacity  # a target without limits plans as the default one does
    assert capacity is not None
    if (size := host.as_integer("size", size)) < 0:
        raise PtoError(f"size cannot be negative, as {size} is")
    cores = host.integer_between("cores", chip.vector_cores if cores is None else cores, 1, MAX_CORES)
    memory = capacity["vec"] if buffer_bytes is None else buffer_bytes
    memory = host.integer_between("buffer_bytes", memory, MIN_BUFFER_BYTES, capacity["vec"])
    return split(size, find_dtype(dtype), cores, memory, coefficient)


def relu_kernel(
    size: int,
    dtype: Any,
    target: TargetName = "a2a3",
    *,
    strategy: Strategy = "ascendc",
    cores: int | None = None,
    buffer_bytes: int | None = None,
) -> Kernel:
    """The `Kernel` that `relu` launches, for `trace` and `check`. It takes `x` and `out`, with one axis of `size`."""
    tiling = relu_tiling(size, dtype, target, strategy=strategy, cores=cores, buffer_bytes=buffer_bytes)
    element = find_dtype(dtype)

    def relu(x: GlobalTensor, out: GlobalTensor) -> None:
        for name, tensor in (("x", x), ("out", out)):
            if not isinstance(tensor, GlobalTensor) or (tensor.shape, tensor.dtype) != ((size,), element.numpy):
                raise PtoError(f"{name} must be a flat array of {size} {element}, not {tensor!r}")
        if block_num() < tiling.cores:
            raise PtoError(f"this tiling needs {tiling.cores} cores, not {block_num()}; give relu_kernel the cores")
        stream(x, out, tiling, _recipe(strategy, element).prepare)

    return kernel(relu).on(target, tiling.cores)


def _recipe(strategy: Strategy, dtype: Any) -> Recipe:
    host.as_choice("strategy", strategy, *STRATEGIES)
    with suppress(PtoError):
        dtype = find_dtype(dtype)
    if not isinstance(dtype, DType) or dtype not in STRATEGIES[strategy]:
        raise PtoError(f"relu with strategy {strategy!r} takes {listing(STRATEGIES[strategy])}, not {dtype}")
    return STRATEGIES[strategy][dtype]


def _array(name: str, given: Any) -> Any:
    array = from_torch(name, given)
    if not isinstance(array, host.ARRAY_TYPES):
        raise PtoError(f"{name} must be a NumPy, JAX or torch array or an Int64Pair, not {type(given).__name__}")
    if needs_gradient(given):  # the result would be a torch tensor, in a graph that ends here unseen
        raise PtoError(f"{name} {NO_TORCH_GRADIENT}")
    return array


def _destination(out: Any, shape: tuple[int, ...], dtype: DType) -> NDArray[Any]:
    array = _array("out", out)
    if (given := host.element_type("out", in_native_order(array))) is not dtype:
        raise PtoError(f"out must be {dtype} like x, not {given}{mismatch_hint(given, dtype)}")
    if tuple(array.shape) != shape:
        raise PtoError(f"out must be {dims(shape)} like x, not {dims(array.shape)}")
    if not isinstance(array, np.ndarray):
        raise PtoError("out must be a NumPy or torch array, as others cannot change; leave it out and use the result")
    if not array.flags.writeable:
        raise PtoError("out is read-only")
    if array.size and any(count > 1 and not stride for count, stride in zip(shape, array.strides, strict=True)):
        raise PtoError("out is broadcast, so several of its elements are one in memory")
    return array


def _on_device(run: Kernel, x: Any, dtype: DType) -> Any:
    if 0 in x.shape:
        return x
    flat = rearrange(jnp.ravel, host.to_value(x))
    result = run(flat, poison(flat.shape, dtype))["out"]
    return host.in_form_of(x, rearrange(lambda part: part.reshape(x.shape), result))
