"""Holds the kernel in each language to NumPy, bit for bit, with full bands and short ones."""

from pathlib import Path

import numpy as np
import prelu
import prelu_pypto

import ptojax
from ptojax import Input, Output, Sweep

HERE = Path(__file__).parent
KERNELS = {
    "python": prelu.prelu,
    "pypto": prelu_pypto.prelu,
    "assembly": ptojax.load(HERE / "prelu.pto"),
    "cpp": ptojax.load(HERE / "prelu.cpp"),
}


def arguments(rows: int) -> dict[str, Input | Output]:
    tensor = Input((rows, 64), "f32")  # random bits, with zeros, subnormals, infinities and NaNs among them
    return {"x": tensor, "slope": tensor, "out": Output((rows, 64), "f32")}


def reference(x: np.ndarray, slope: np.ndarray) -> np.ndarray:
    return np.where(x > 0, x, x * slope)


sweeps = [
    Sweep(kernel.on(cores=2), reference, arguments, axes={"rows": [1, 16, 50]}, cases=96, name=name)
    for name, kernel in KERNELS.items()
]
