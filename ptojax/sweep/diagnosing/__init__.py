"""Diagnosing a mismatch: finding the first divergence, shrinking the case, and saving it."""
