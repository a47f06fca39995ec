"""Observational realism, one module a file. `factory.prior.stages` puts them in order."""
