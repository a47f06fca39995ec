"""Distribution shift and shortcut stress, one module a file. `factory.prior.stages` puts them in order."""
