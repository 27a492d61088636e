"""SIMT: a launch is one tile instruction, whose operand is the program that each of its threads runs."""
