"""Named shapes, log-uniform rows, feature caps and row blocks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from factory.build.layout import MAX_FIRST_SHARD_BYTES, choose_layout
from factory.errors import FactoryError
from factory.prior.shapes import ShapeRanges
from factory.recipes import load_recipe
from factory.recipes.loading import recipe_toml, stated_shape, stored_recipe
from factory.study.ablation.arms import plan_arms
from factory.study.presets import PRESETS


def shape_of(*settings):
    return load_recipe("g1a", settings).shape


def test_a_shape_without_the_optional_keys_draws_and_dumps_as_in_version_0_1():
    assert ShapeRanges(task="mixed").of_blocks(7, 5, 3).tolist() == [
        [637, 39, 549, 0],
        [703, 43, 321, 1],
        [691, 27, 557, 0],
    ]
    assert list(ShapeRanges().model_dump()) == ["task", "rows", "features", "classes", "support", "block"]


@pytest.mark.parametrize(("name", "most"), [("stage2", 10_240), ("stage3", 60_000)])
def test_long_stages_draw_rows_and_features_as_tabicl_does(name, most):
    from tabicl.prior._dataset import Prior

    rows, features, support, _ = shape_of(f"shape={name}").of_blocks(0, 0, 64 * 2000).T
    assert (rows.reshape(-1, 64) == rows[::64, None]).all()
    assert stats.kstest(rows[::64], stats.loguniform(400, most).cdf).pvalue > 0.01
    caps = np.repeat([Prior.adjust_max_features(count, 100) for count in rows[::64]], 64)
    for cap in set(caps):
        assert set(features[caps == cap]) == set(range(1, cap + 1))
    assert np.abs(support / rows - 0.8).max() < 0.0113
    assert len(set(support[:64])) > 4


def test_stage_1_has_one_row_count_and_four_tables_per_split():
    shape = shape_of("shape=stage1")
    rows, features, support, _ = shape.of_blocks(0, 0, 20_000).T
    assert (shape.block, set(rows), set(features)) == (4, {1024}, set(range(1, 101)))
    assert 307 <= support.min() < 310 and 919 < support.max() <= 922


def test_a_cap_starts_one_row_past_its_bound_and_wins_over_the_range():
    ranges = ShapeRanges(rows=(99, 102), features=8, feature_caps=[[100, 5], [101, 2]])
    assert {tuple(shape[:2]) for shape in ranges.of_blocks(0, 0, 200)} == {(99, 8), (100, 8), (101, 5), (102, 2)}
    assert ranges.largest_tables() == [(100, 8), (101, 5), (102, 2)]


@given(st.integers(1, 12), st.integers(1, 70), st.integers(0, 300), st.booleans())
def test_any_run_of_blocks_is_a_slice_of_the_whole_and_row_blocks_share_rows(block, row_block, first, log_rows):
    ranges = ShapeRanges(block=block, row_block=row_block, log_rows=log_rows, feature_caps=[[700, 9]])
    whole = ranges.of_blocks(3, 0, 340)
    assert (ranges.of_blocks(3, first, 40) == whole[first : first + 40]).all()
    rows = np.repeat(whole[:, 0], block)
    assert (rows == rows[np.arange(len(rows)) // row_block * row_block]).all()


def test_every_way_to_name_a_shape_agrees_and_other_keys_apply_on_top(tmp_path):
    (base := tmp_path / "base.toml").write_text('shape = { task = "regression", rows = 77, block = 16 }')
    (word := tmp_path / "word.toml").write_text('extends = "base.toml"\nshape = "stage2"')
    (table := tmp_path / "table.toml").write_text('extends = "base.toml"\n[shape]\nfeatures = 9\nprofile = "stage2"')
    expected = shape_of("shape.features=9", "shape.task=regression", "shape=stage2")
    assert (expected.rows, expected.features, expected.block) == ((400, 10_240), (9, 9), 1)
    assert load_recipe(table).shape == load_recipe(word, ["shape.features=9"]).shape == expected
    assert load_recipe(base, ["shape.features=9", "shape.profile=stage2"]).shape == expected
    assert load_recipe(word, ["shape=stage1"]).shape == shape_of("shape=stage1", "shape.task=regression")
    assert stated_shape(word)["log_rows"] is True


def test_a_named_shape_survives_a_manifest_and_a_printed_recipe(tmp_path):
    recipe = load_recipe("g2b", ["shape=stage3"])
    (path := tmp_path / "printed.toml").write_text(recipe_toml(recipe), "utf-8")
    assert stored_recipe(recipe.model_dump(mode="json")) == load_recipe(path) == recipe


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("shape=stage4", "unknown shape 'stage4'"),
        ("shape.profile=2", "unknown shape 2"),
        ("shape.feature_caps=80", r"list of \[rows, features\] pairs"),
        ("shape.feature_caps=[100, 80]", r"list of \[rows, features\] pairs"),
        ("shape.feature_caps=[[200, 8], [100, 4]]", "rows must rise and caps fall"),
        ("shape.feature_caps=[[100, 4], [200, 8]]", "rows must rise and caps fall"),
        ("shape.feature_caps=[[100, 0]]", "feature_caps: must be greater"),
        ("shape.row_block=0", "row_block: must be greater"),
    ],
)
def test_a_bad_shape_is_refused_with_its_cause(setting, cause):
    with pytest.raises(FactoryError, match=cause):
        shape_of(setting)


def test_the_cell_limit_counts_the_largest_table_under_the_caps():
    assert shape_of("shape=stage3", "shape.rows=400:1000000").largest_tables()[-1] == (1_000_000, 10)
    with pytest.raises(FactoryError, match="10,240 rows by 5,000 features is past the limit"):
        shape_of("shape=stage3", "shape.features=1:5000")


@pytest.mark.parametrize(("name", "layout"), [("stage1", (128, 2)), ("stage2", (16, 1)), ("stage3", (16, 1))])
def test_the_shards_of_a_stage_line_up_with_its_steps(name, layout):
    recipe = load_recipe("g2b", [f"shape={name}"])
    rows, features, _, _ = recipe.shape.of_blocks(0, 0, 100_000).T
    assert choose_layout(recipe) == layout
    assert layout[0] * 4 * (rows * features).max() < MAX_FIRST_SHARD_BYTES


def test_an_ablation_gives_every_arm_the_sizes_of_a_named_shape(tmp_path):
    (path := tmp_path / "long.toml").write_text('[shape]\nprofile = "stage2"\nrows = [100, 300]')
    quick = PRESETS["quick"]

    def sizes(labels, *settings):
        arms, _ = plan_arms(labels, settings, quick.sizes, quick.training, None)
        shapes = [arm.recipe.shape for arm in arms]
        return {(shape.rows, shape.features, shape.log_rows, len(shape.feature_caps)) for shape in shapes}

    assert sizes(["g1a", str(path)]) == {((100, 300), (1, 100), True, 7)}
    assert sizes(["g1a", str(path)], "shape=stage1") == {((1024, 1024), (1, 100), False, 7)}
    (other := tmp_path / "even.toml").write_text("shape.log_rows = false")
    with pytest.raises(FactoryError, match=r"differ in shape\.log_rows"):
        sizes([str(other), str(path)])
