"""Structural causal models: the families, the hybrid graph and its selectors."""
