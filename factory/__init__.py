"""Makes releases of O'Prior episodes."""
