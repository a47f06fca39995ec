"""Recipes: the variants and profiles, their schema, the curriculum and the draw of ω."""

from factory.recipes.loading import load_recipe, recipe_toml, stored_recipe, variant_names
from factory.recipes.schema import Recipe, parse_recipe

__all__ = ["Recipe", "load_recipe", "parse_recipe", "recipe_toml", "stored_recipe", "variant_names"]
