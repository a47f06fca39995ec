"""One module a command, each exposing it as `command`. Heavy imports stay inside the functions."""
