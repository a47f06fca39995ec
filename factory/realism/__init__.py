"""Observational realism, one module a file. `factory.stages` puts them in order."""
