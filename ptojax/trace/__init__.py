"""The one form of a program, and how a kernel's run is recorded into it."""
