"""Depth and texture, on tasks whose answers are known."""

import numpy as np
import pytest

from factory.build import build_release
from factory.recipes import load_recipe
from factory.study.scoring.cuts import Cut
from factory.study.tables import RealTable
from factory.study.traits import measure, traits_of_recipe, traits_of_release, traits_of_tables
from factory.study.traits.depth import depth_of
from manifests import open_release
from tests.study.learning import table
from tests.support import write_release

DEPTH = "line_solves", "trees_beat_line", "more_rows_help"


def binary(x, y):
    return RealTable("table", x.astype(np.float32), y.astype(np.int64), 2, np.zeros(x.shape[1], bool))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda x: x[:, 0] > 0, [1, 0, 0]),
        (lambda x: np.abs(x[:, 0]) > 0.7, [0, 1, 0]),  # trees need few rows for this
        (lambda x: np.sin(12 * x[:, 0]) > 0, [0, 1, 1]),
    ],
)
def test_depth_tells_a_line_from_a_bend_and_from_a_wave(rule, expected):
    x = np.random.default_rng(0).standard_normal((4096, 12))
    x = x[x[:, 0].argsort()]  # real tables are often sorted
    assert [traits_of_tables([binary(x, rule(x))]).shares[key] for key in DEPTH] == expected


def test_depth_is_not_judged_on_a_handful_of_queries():
    rng = np.random.default_rng(0)
    task = Cut(rng.random((4096, 3), np.float32), np.arange(4096) % 2, 4090, 2, np.zeros(3, bool))
    assert depth_of(task, rng) == {}


def test_texture_counts_values_duplicates_missing_cells_and_rare_classes():
    row = np.arange(1000.0)
    smooth = binary(np.column_stack([row % 10, row % 11, row % 600, row]), row % 2)
    rough = binary(np.column_stack([np.where(row % 2, row % 20, np.nan)] * 2), row < 99)
    first, second = (traits_of_tables([one]).shares for one in (smooth, rough))
    assert list(first.values()) == [None] * 3 + [0.25, 0.25, 0.25, 0, 0, 0]
    assert list(second.values()) == [None] * 3 + [1, 0, 0, 1, 1, 1]
    mixed = traits_of_tables([smooth, rough, table(n_classes=3), table(n_classes=0)])
    assert (mixed.counts["few_values"], mixed.cell("rare_minority"), mixed.cell("line_solves")) == (3, "50% of 2", "–")


def test_a_release_is_measured_at_the_defined_shapes_whatever_its_own(tmp_path, monkeypatch):
    recipe = load_recipe("tabpfn-v1", ["shape.rows=40", "shape.features=3", "shape.task=regression"])
    release = open_release(build_release(recipe, 2, tmp_path / "small", workers=1).uri)
    traits = traits_of_release(release, tasks=2)
    assert traits == traits_of_recipe("tabpfn-v1", tasks=2)
    assert (traits.counts["line_solves"], traits.counts["few_values"], traits.note) == (2, 6, "")
    monkeypatch.setattr(measure, "PRIOR_VERSION", 99)
    assert "not 99" in traits_of_release(release, tasks=2).note


def test_a_release_that_names_a_users_code_is_measured_on_its_own_episodes(tmp_path):
    release = open_release(write_release(tmp_path, 4, generator="absent_module:make"))
    traits = traits_of_release(release)
    assert "would run absent_module" in traits.note
    assert (traits.counts["line_solves"], traits.counts["few_values"]) == (0, 4)
