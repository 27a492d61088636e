"""Builds C++ kernels with the machine's own compiler. Nothing here imports JAX, so `ptojax cc` starts quickly."""
