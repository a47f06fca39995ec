"""Runs of episodes are decoded and scaled at once, and each episode must come out as it would alone."""

from dataclasses import replace

import numpy as np
import pytest

from loaders import Mix, NumpyLoader, scaling
from loaders.stacking import stack
from manifests import open_release
from manifests.groups import split_group
from manifests.schema import Group, Header, ShardIndex
from tests.support import make_episode, write_release

TRANSFORMS = [
    None,
    scaling.clipped_and_standardised,
    scaling.scaled_for_tabicl,
    scaling.scaled_for_nanotabicl,
    scaling.scaled_for_kumo,
]


def varied(index):
    """Widths that change inside a block, masks that end inside a byte, flat columns, both tasks and two kinds of ω."""
    block, rng = index // 8, np.random.default_rng(index)
    episode = make_episode(index, 21 + block, 5 - (rng.random() < 0.2), 10 + block, n_classes=3 * (block % 2))
    episode.x[:, rng.random(episode.x.shape[1]) < 0.2] = 7
    episode.x[rng.integers(21), 0] = 1e6
    return replace(episode, omega_json='{"scm": {"clipped_at": 4}, "refilled": [2]}' if rng.random() < 0.5 else "{}")


@pytest.fixture(scope="module", params=["parquet", "zarr"])
def release(request, tmp_path_factory):
    return open_release(write_release(tmp_path_factory.mktemp("varied"), 45, episode=varied, format=request.param))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("batch_size", [1, 4, 11])
def test_a_batch_holds_each_episode_as_it_is_alone_and_zeros_beside_it(release, batch_size, transform):
    for batch in NumpyLoader(release, batch_size, nan=transform is None).batches(transform):
        assert batch.x.shape == (batch_size, batch.n_rows.max(), batch.n_features.max())
        assert batch.y.dtype == (np.int64 if batch.n_classes.all() else np.float32)
        for slot, index in enumerate(batch.index.tolist()):
            for name, [alone] in stack([varied(index)], transform, nan=transform is None).items():
                field = getattr(batch, name)
                assert field.flags.c_contiguous and field.flags.aligned and field.flags.writeable
                expected = np.full_like(field[slot], -1 if name == "column_types" else 0)
                expected[tuple(map(slice, alone.shape))] = alone
                np.testing.assert_array_equal(field[slot], expected)


def test_writing_to_a_batch_changes_no_other_even_where_a_mix_repeats_an_episode(release):
    def batches():
        return NumpyLoader(Mix({release[:8]: 9, release[8:40]: 1}), 4, steps=20)

    for batch, untouched in zip(batches(), list(batches()), strict=True):
        for name in ("x", "y", "missing", "column_types", "index", "n_rows"):
            np.testing.assert_array_equal(getattr(batch, name), getattr(untouched, name))
            getattr(batch, name).fill(1)


@pytest.mark.parametrize("field", ["x", "y", "missing", "omega"])
def test_an_index_that_points_past_its_group_is_refused(field):
    def split(group):
        header = Header(2, 1, 1, 0, 0, "0", "0")
        index = ShardIndex(first=0, sizes=[], frame=[], frame_checksums=[], groups=[group], headers=[header])
        return split_group(bytes(8), index, 0, 1)

    sound = Group("0" * 32, [], 0, 0, 0, 0)
    assert len(split(sound)) == 1
    with pytest.raises(ValueError, match="ends before"):
        split(sound._replace(**{field: 63 if field == "missing" else 5}))
