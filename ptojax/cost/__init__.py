"""How long instructions and kernels take on a chip. It needs no data, and runs nothing.

`Kernel.cost` prices a launch, and `rank` compares many. Every estimate is a JAX function of shapes and of the
chip's constants.
"""

from ptojax.cost.chips import Chip, chip
from ptojax.cost.estimate import Estimate
from ptojax.cost.launch import KernelEstimate, price
from ptojax.cost.single import instruction
from ptojax.cost.tilings import rank

__all__ = ["Chip", "Estimate", "KernelEstimate", "chip", "instruction", "price", "rank"]
