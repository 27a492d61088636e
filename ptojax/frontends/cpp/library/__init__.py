"""What each call of a C++ kernel does, by family. Importing a module registers its handlers."""

from ptojax.frontends.cpp.library import (
    conversions,
    convolution,
    copies,
    cube,
    faults,
    instructions,
    packing,
    queues,
    registers,
    scalars,
    shuffles,
    synchronisation,
    transfers,
    views,
)

__all__ = [
    "conversions",
    "convolution",
    "copies",
    "cube",
    "faults",
    "instructions",
    "packing",
    "queues",
    "registers",
    "scalars",
    "shuffles",
    "synchronisation",
    "transfers",
    "views",
]
