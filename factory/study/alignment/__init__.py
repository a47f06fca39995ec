"""Compares the episodes of releases with real tables."""
