"""Declaring a sweep of one's own: its tensors, their distributions and its reference, and running a chunk of it."""
