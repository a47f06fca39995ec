"""The code that a release stores, so that a fresh environment can remake it."""
