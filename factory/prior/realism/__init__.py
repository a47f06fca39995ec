"""Observational realism, one module a file."""
