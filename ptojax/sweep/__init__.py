"""Validation sweeps: many generated cases through a kernel, its lowerings and an independent reference.

`api` has `Sweep`. Both `declaring` and `builtin` give a `Subject`, which `running` takes through its cases. `storing`
keeps the counts, `diagnosing` explains the first mismatch, and `reporting` shows both. `base` is what they share.
"""
