"""Checks, prices and advises on all the launches of a script or a test run, and sums them up."""
