"""`pl.jit(pipeline=...)`: a loop of stages runs with the delays and the events that the vendor's compiler gives it."""
