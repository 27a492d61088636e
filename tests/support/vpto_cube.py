"""Writes short VPTO kernels of raw operations."""

import re

import numpy as np

import ptojax
from support.round_trip import assert_survives_printing

_TYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "float8_e4m3fn": "f8E4M3FN"}
_TYPES |= {"int8": "i8", "uint8": "ui8", "int16": "i16", "int32": "i32", "uint32": "ui32", "uint64": "ui64"}


def raw_kernel(body, arrays, kind="cube", is_ordered=True):
    """`%16` is an i64, `%f16_0.5` a float, and `%l1_f16_512` a pointer. A barrier follows each line that is ordered."""
    lines = [f"%{x} = arith.constant {x} : i64" for x in {"0", *re.findall(r"%(?:[a-z0-9]+_\w+_)?(\d+)\b", body)}]
    for name, dtype, value in set(re.findall(r"(%(b?f16|f32)_([\d.]+))", body)):
        lines.append(f"{name} = arith.constant {value} : {dtype}")
    for name, space, dtype, address in set(re.findall(r"(%(ub|l1|l0[abc]|bt|fb)_(\w+)_(\d+))", body)):
        lines.append(f"{name} = pto.castptr %{address} : i64 -> !pto.ptr<{dtype.replace('hif', '!pto.hif')}, {space}>")
    for line in filter(None, map(str.strip, body.splitlines())):
        lines += [line, *["pto.barrier <PIPE_ALL>"] * (is_ordered and line.startswith("pto.") and line[-1] != "{")]
    parameters = ", ".join(f"%{name}: !pto.ptr<{_TYPES[x.dtype.name]}, gm>" for name, x in arrays.items())
    attributes = 'pto.target_arch = "a5"' + (f", pto.kernel_kind = #pto.kernel_kind<{kind}>" if kind else "")
    head = f"module attributes {{{attributes}}} {{\nfunc.func @raw({parameters}) attributes {{pto.kernel}} {{"
    return ptojax.parse("\n".join([head, *lines, "return\n}\n}"]))


def run_raw(body, kind, **arrays):
    """The results, once the kernel is known to have no findings and to read back from its printed trace."""
    found = assert_survives_printing(raw_kernel(body, arrays, kind), arrays, ["dps"])
    assert not found["findings"] and found["cycles"] > 0
    return {x: np.frombuffer(bits, arrays[x].dtype).reshape(arrays[x].shape) for x, bits in found["values"].items()}


def small_integers(shape, dtype, seed=0):
    """Sums of their products are exact, in whatever order they are added."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def loads(a, b, dtype):
    """Brings `%a` and `%b`, which have these shapes and lie row by row, to address 0 of the cube's two memories."""
    size = {"f32": 4, "f16": 2, "bf16": 2}.get(dtype, 1)
    step = max(16, 32 // size)
    return "\n".join(
        f"pto.mte_gm_l1_frac %{name}, %l1_{dtype}_{address}, nd2nz, shape(%{rows}, %{columns}),"
        f" src_layout(%{columns * size}), dst_group(%1, %1, %{-(-rows // unit) * unit}, %0), ctrl(%0, %0)\n"
        f"pto.mte_l1_l0{name} %l1_{dtype}_{address}, %l0{name}_{dtype}_0, %{rows}, %{columns}, %0, %0 {turn}"
        for name, address, (rows, columns), unit, turn in (("a", 0, a, 16, ""), ("b", 8192, b, step, "{transpose}"))
    )
