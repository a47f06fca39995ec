"""Streams releases into PyTorch."""
