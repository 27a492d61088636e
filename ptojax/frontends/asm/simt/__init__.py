"""VPTO's SIMT functions: the code of one thread, which a kernel launches on many."""
