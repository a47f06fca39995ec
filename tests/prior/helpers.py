"""Small recipes, tables and draws for the prior's tests."""

import numpy as np

from factory.prior.draws import Draws
from factory.prior.omega import Omega
from factory.prior.pipeline import generate
from factory.prior.registry import load_parts
from factory.prior.scm.model import Family, Model
from factory.prior.table import Module, Table
from factory.recipes import load_recipe, variant_names
from factory.testing import SMALL_SHAPE

MODULES = list(load_parts().of(Module).values())
FAMILIES = list(load_parts().of(Family))
PAPER_VARIANTS = ["g1a", "g1b", "g1c", "g2a", "g2b", "g2c", "g3a", "g3b", "g4"]
OWN_VARIANTS = [name for name in variant_names() if load_recipe(name).scm]


def key_of(module):
    return f"{module.group}.{module.name}"


def always(module):
    return [f"{key_of(module)}.on=true", f"{key_of(module)}.p=1"]


EVERY_MODULE = [setting for module in MODULES for setting in always(module)]


def small(variant, *settings):
    return load_recipe(variant, [*SMALL_SHAPE, *settings])


def episodes(recipe, count, seed=0):
    return [generate(recipe, seed, index)[0] for index in range(count)]


def part(kind, /, **values):
    """A part with these values, and the low end of its default range for each other knob."""
    lows = {name: default[0] if isinstance(default, tuple) else default for name, default in kind.defaults().items()}
    return kind(**{name: lows[name] for name in kind.knobs} | values)


def model_for(draws, causes="normal", recipe=None):
    return Model(5, causes, 0.1, Omega(recipe or load_recipe("g1b"), 0, 0, 0, True), draws)


def normal_table(width=6, rows=20_000, seed=0):
    """Independent standard normal columns and score; half of the rows are the support."""
    values = np.random.default_rng(seed).standard_normal((width + 1, rows), np.float32)
    return Table(values[1:], values[0], rows // 2)


def draws_for(table, key="test"):
    return Draws(key, table.rows, table.n_support)


def applied(module, table=None, key="test"):
    """A standard normal table before and after `module`, and the columns that it changed."""
    table = normal_table() if table is None else table
    before = Table(table.x.copy(), table.y.copy(), table.n_support)
    return before, table, module.apply(table, draws_for(table, key))


def correlation(first, second):
    return np.corrcoef(first, second)[0, 1]
