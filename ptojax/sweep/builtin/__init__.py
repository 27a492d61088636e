"""The built-in sweeps: the fixed suite, those of `ops.relu`, and one for each instruction."""
