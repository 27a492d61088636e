"""Checks and prices all the launches of a script or a test run, and sums them up."""
