"""Writes the stubs from which editors and type checkers learn the names that ptojax makes at run time."""
