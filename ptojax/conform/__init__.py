"""Replays instruction vectors: recorded operands and results, in the format of docs/conformance.md."""
