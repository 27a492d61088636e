"""Number formats and exact arithmetic. Every float result in ptojax is made here; see docs/numerics.md."""
