"""Reporting what sweeps found, as text, JSON, HTML and JUnit XML."""
