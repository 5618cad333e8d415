"""Exercises, verdicts and hints."""
