"""Validation sweeps: many generated cases through a kernel, its lowerings and an independent reference."""
