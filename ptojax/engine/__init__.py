"""Two ways to run a trace. Both call the pure functions of its steps, and know no instruction by name."""
