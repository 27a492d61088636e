"""What each call of a C++ kernel does, by family. Importing a module registers its handlers."""

from ptojax.frontends.cpp.library import (
    convolution,
    copies,
    cube,
    faults,
    instructions,
    scalars,
    synchronisation,
    transfers,
    views,
)

__all__ = [
    "convolution",
    "copies",
    "cube",
    "faults",
    "instructions",
    "scalars",
    "synchronisation",
    "transfers",
    "views",
]
