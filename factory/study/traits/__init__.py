"""The depth and the texture of classification tasks: nine shares that set a prior beside real tables."""

from factory.study.traits.measure import HEADINGS, Traits, traits_of_recipe, traits_of_release, traits_of_tables

__all__ = ["HEADINGS", "Traits", "traits_of_recipe", "traits_of_release", "traits_of_tables"]
