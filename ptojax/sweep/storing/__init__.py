"""Storing results in a folder, and deciding whether they still stand when a sweep resumes."""
