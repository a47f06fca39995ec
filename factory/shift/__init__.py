"""Distribution shift and shortcut stress, one module a file. `factory.stages` puts them in order."""
