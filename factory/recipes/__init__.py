"""Recipes: the variants and profiles, their schema, and the curriculum."""
