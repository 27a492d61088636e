"""Whole operators, built as tile kernels."""
