"""Lets two workers that find nothing compiled share that work, since each reads the kernels that the other stores."""

import contextlib

import numpy as np

from factory.errors import FactoryError
from factory.prior.draws import Draws
from factory.prior.generators.staged import StagedGenerator
from factory.prior.omega import Omega
from factory.prior.settings import Quality, Settings
from factory.prior.shapes import Shape, ShapeRanges
from factory.prior.table import Table

TRIALS = 24  # enough for nearly every module to be drawn


class _Noise(StagedGenerator):
    """Tables that need none of the families' kernels."""

    def draw_table(self, shape: Shape, omega: Omega, draws: Draws) -> Table:
        labels = np.rint(draws.uniform(1)[0])
        return Table(draws.normal(shape.features), labels, shape.n_support, n_classes=2)


def compile_modules(recipe: Settings) -> None:
    """Run the recipe's modules on a few tiny tables, while another worker compiles the families' kernels."""
    if recipe.realism and not recipe.plugins:
        tiny = {"shape": ShapeRanges(rows=(64, 64), features=(12, 12)), "quality": Quality(tries=1, rounds=2)}
        with contextlib.suppress(FactoryError):  # these tables are no test of whether the recipe can be met
            _Noise().generate_together(recipe.model_copy(update=tiny), 0, range(TRIALS))
