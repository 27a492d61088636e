"""C++ kernels. A real compiler builds them against our headers, and a process of their own says what they do."""

from ptojax.frontends.cpp.kernel import load

__all__ = ["load"]
