"""Kernels in PyPTO Pro. As with the vendor's compiler, their source is read, never run; see docs/pypto.md."""
