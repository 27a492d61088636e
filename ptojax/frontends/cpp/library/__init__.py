"""What each call of a C++ kernel does, by family. Importing a module registers its handlers."""

from ptojax.frontends.cpp.library import convolution, copies, faults, instructions, scalars, synchronisation, transfers

__all__ = ["convolution", "copies", "faults", "instructions", "scalars", "synchronisation", "transfers"]
