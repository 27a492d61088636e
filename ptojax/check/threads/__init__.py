"""What the threads of a SIMT launch do to memory, and to each other."""
