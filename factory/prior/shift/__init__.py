"""Distribution shift and shortcut stress, one module a file."""
