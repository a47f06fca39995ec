"""Shifts a recipe's weight towards the groups of settings on which a model trails a forest most."""

from factory.errors import require_extra

require_extra("evaluate", "pandas")
