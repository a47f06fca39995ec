"""Runs tasks on a local pool or on Ray."""
