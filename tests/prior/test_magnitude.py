"""No episode overflows float16."""

import functools
import random

import numpy as np
import pytest
from pydantic import TypeAdapter

from factory.errors import FactoryError
from factory.prior.magnitude import limit_magnitude
from factory.prior.registry import load_parts
from factory.prior.table import COUNT, NOMINAL
from factory.testing import check_query_rows_are_independent, check_support_ignores_query
from tests.prior.helpers import MODULES, episodes, key_of, normal_table, small

EXTREME = [
    "realism.heavy_tails={p=1, share=1, tail='pareto', index=2}",
    "realism.outliers={p=1, share=1, rate=0.05, size=100}",
    "realism.target_skew={p=1, strength=2}",
    "realism.target_noise={p=1, scale=20, index=2}",
    "shift.covariate={on=true, p=1, share=1, scale=10, offset=20}",
    "shift.regimes={on=true, p=1, share=1, scale=10, offset=20}",
]


def huge(shape, rng):
    y = np.arange(shape.rows) % shape.n_classes if shape.n_classes else 1e9 * rng.normal(size=shape.rows)
    return 1e9 * rng.normal(size=(shape.rows, shape.features)), y


def largest(episode):
    return np.abs([*episode.x.ravel(), *episode.y]).max()


@pytest.mark.parametrize("limit", [256, 65_504])
def test_the_harshest_settings_stay_within_the_limit_and_leak_nothing(limit):
    recipe = small("g2b", *EXTREME, f"quality.max_magnitude={limit}")
    made = episodes(recipe, 60)
    assert limit / 2 < max(map(largest, made)) <= limit
    for episode in made:
        assert (np.ptp(episode.x[: episode.n_support].astype(np.float16) / 2, axis=0) > 0).all()
    check_support_ignores_query(recipe)
    check_query_rows_are_independent(recipe)


@functools.cache
def bounds(schema):
    """The least and the most that a recipe may give a numeric knob. Sizes are cut short, to keep the test quick."""
    ends = TypeAdapter(schema).json_schema().get("prefixItems", [None])[0]
    most = ends and (min(ends["maximum"], ends["minimum"] + 8) if ends["type"] == "integer" else ends["maximum"])
    return ends and (ends["minimum"], most)


@pytest.mark.parametrize("seed", range(6))
def test_every_knob_at_either_end_of_its_range_stays_within_float16(seed):
    rng, families = random.Random(seed), "{mlp=1, tree=1, conv=1, gp=1, var=1, hybrid=2, clusters=1}"
    settings = [
        f"{part.group}.{part.name}.{name}={rng.choice(bounds(knob.schema))}"
        for part in load_parts().all
        for name, knob in part.knobs.items()
        if knob.schema and bounds(knob.schema)
    ]
    modules = [f"{key_of(module)}.{key}" for module in MODULES for key in ("on=true", "p=0.5")]
    for episode in episodes(small("g1a", f"scm.family={families}", *modules, *settings), 20):
        assert largest(episode) <= 10_000  # as NaN is not


def test_a_support_past_the_limit_is_scaled_exactly_and_a_query_is_clipped():
    table = normal_table(3, 100)
    table.x[0, 0], table.x[1, -1], table.y[0] = -80_000, 1e9, 15_000
    x, y = table.x.copy(), table.y.copy()
    limit_magnitude(table, 10_000)
    x[0] /= 8
    x[1, -1] = 10_000
    assert np.array_equal(table.x, x) and np.array_equal(table.y, y / 2)


@pytest.mark.parametrize("kind", [COUNT, NOMINAL])
def test_a_discrete_column_keeps_its_levels_apart_and_in_order(kind):
    table = normal_table(1, 100)
    table.x[0], table.types[0] = 1e6 + np.arange(100) % 7, kind
    limit_magnitude(table, 10_000)
    assert np.array_equal(table.x[0], np.arange(100) % 7)


def test_a_users_table_is_limited_only_once_a_module_touches_it():
    generator = f"generator={__name__}:huge"
    assert all(largest(episode) > 1e8 for episode in episodes(small("g1a", generator), 6))
    touched = small("g1a", generator, "realism.missingness={on=true, p=1}")
    assert all(5000 < largest(episode) <= 10_000 for episode in episodes(touched, 6))


def test_a_limit_past_float16_is_refused():
    with pytest.raises(FactoryError, match=r"quality\.max_magnitude: must be less than or equal to 65504"):
        small("g2b", "quality.max_magnitude=70000")
