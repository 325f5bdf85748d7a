"""Traced functions: their values, their arguments, and the checks on what they do."""
