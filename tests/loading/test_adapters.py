"""The batches and dumps that other projects' trainers take."""

from dataclasses import replace
from itertools import islice

import h5py
import numpy as np
import pytest
import torch
from click.testing import CliRunner

from factory.cli import main
from loaders import EpisodeLoader, LoaderError, PFNBatches, TabICLBatches, collate
from manifests import open_release
from tests.loading.scaled import clipped_and_standardised
from tests.support import make_episode, write_release
from tests.support.damage import damage_shard


@pytest.fixture
def both_tasks(tmp_path):
    return write_release(tmp_path / "both", 16, episode=lambda index: make_episode(index, n_classes=3 * (index < 8)))


def export(release, target, *options):
    return CliRunner().invoke(main, ["export", str(release), "--to", str(target), *options], catch_exceptions=False)


def scaled(path, batch):
    release = open_release(path)
    return collate([clipped_and_standardised(release[index]) for index in batch.index.tolist()]).x


def wild(index, n_classes=0):
    """Far past float16, with outliers in the support and in the queries, a constant column and a rare flag."""
    episode = make_episode(index, rows=100, features=5, n_support=60, n_classes=n_classes)
    tails = np.random.default_rng(index).standard_cauchy((100, 6)).astype(np.float32)
    x = tails[:, :5] * np.float32([1e5, 1, 1e-3, 0, 0])
    x[7, 4], x[80, 0] = 1, 1e30
    return replace(episode, x=x, y=episode.y if n_classes else 1e5 * tails[:, 5])


@pytest.mark.parametrize("index", range(5))
def test_support_rows_are_scaled_as_tabicl_scales_them_and_no_query_has_a_say(index):
    from tabicl.prior._reg2cls import outlier_removing, standard_scaling

    episode = wild(index)
    ours = clipped_and_standardised(episode)
    theirs = standard_scaling(outlier_removing(torch.from_numpy(np.c_[episode.x, episode.y][:60])))
    np.testing.assert_allclose(np.c_[ours.x, ours.y][:60], theirs, atol=1e-4)
    episode.x[61:], episode.y[61:] = 1e9, -1e9
    moved = clipped_and_standardised(episode)
    assert np.array_equal(moved.x[:61], ours.x[:61]) and np.array_equal(moved.y[:61], ours.y[:61])


@pytest.mark.parametrize("n_classes", [0, 3])
def test_no_adapter_or_dump_hands_over_a_value_that_overflows_half_precision(tmp_path, n_classes):
    path = write_release(tmp_path / "wild", 8, episode=lambda index: wild(index, n_classes))
    (pfn,) = PFNBatches(EpisodeLoader(path, 8, shuffle=False))
    x, y = pfn["x"], pfn["y"]
    without_flat, same_y, *_ = next(iter(TabICLBatches(EpisodeLoader(path, 8, shuffle=False, num_workers=1))))
    export(path, tmp_path / "dump.h5")
    with h5py.File(tmp_path / "dump.h5") as dump:
        assert np.array_equal(dump["X"], x) and np.array_equal(dump["y"], y)
    assert torch.equal(without_flat, x[..., [0, 1, 2, 4]]) and torch.equal(same_y, y)
    assert x.abs().max() <= 100 and y.abs().max() <= 100
    assert not n_classes or np.array_equal(y, [episode.y for episode in open_release(path)])


def test_pfn_batches_go_on_through_the_data_from_one_epoch_to_the_next(uneven):
    prior = PFNBatches(EpisodeLoader(uneven, 4, steps=12))
    assert prior.num_steps == len(prior) == 12
    for given, batch in zip([*prior, *prior], EpisodeLoader(uneven, 4, steps=24), strict=True):
        assert [given.pop("train_test_split_index")] * 4 == batch.n_support.tolist()
        y = batch.y.float()
        torch.testing.assert_close(given, {"x": scaled(uneven, batch), "y": y, "target_y": y})


def test_tabicl_batches_never_end_and_have_one_split_in_each_micro_batch(uneven):
    batches = islice(TabICLBatches(EpisodeLoader(uneven, 12), micro_batch_size=4), 20)
    for given, batch in zip(batches, EpisodeLoader(uneven, 12, steps=20), strict=True):
        counts = batch.n_features, batch.n_rows, batch.n_support
        torch.testing.assert_close(given, (scaled(uneven, batch), batch.y.float(), *counts))
        assert all(len(micro.unique()) == 1 for sizes in given[3:] for micro in sizes.split(4))


@pytest.mark.parametrize(
    ("adapter", "batch_size", "options"),
    [
        (PFNBatches, 3, {}),
        (PFNBatches, 16, {}),
        (TabICLBatches, 16, {}),
        (TabICLBatches, 12, {"micro_batch_size": 3}),
        (TabICLBatches, 6, {"micro_batch_size": 4}),
    ],
)
def test_a_size_that_would_break_the_split_is_refused_with_those_that_work(uneven, adapter, batch_size, options):
    with pytest.raises(LoaderError, match=r": 1, 2, 4, 8$"):
        adapter(EpisodeLoader(uneven, batch_size), **options)


@pytest.mark.parametrize("adapter", [PFNBatches, TabICLBatches])
def test_adapters_refuse_nan_and_a_mixture_of_tasks(both_tasks, adapter):
    with pytest.raises(LoaderError, match="nan=True"):
        adapter(EpisodeLoader(both_tasks, nan=True))
    with pytest.raises(LoaderError, match="both classification and regression"):
        list(islice(adapter(EpisodeLoader(both_tasks)), 4))


def test_tabicl_is_never_given_a_short_batch(uneven):
    loader = EpisodeLoader(uneven, 8)
    loader.load_state_dict(loader.state_dict() | {"consumed": 4})
    with pytest.raises(LoaderError, match="whole batches"):
        next(iter(TabICLBatches(loader)))


@pytest.mark.parametrize(("n_classes", "format"), [(3, "parquet"), (0, "zarr")])
def test_a_dump_holds_every_episode_under_the_names_that_both_projects_read(tmp_path, n_classes, format):
    release = write_release(tmp_path / "release", 45, n_classes=n_classes, format=format, rows=(16, 600))
    result = export(release, tmp_path / "new" / "dump.h5")
    assert result.exit_code == 0 and "1, 2, 4, 8" in result.output
    with h5py.File(tmp_path / "new" / "dump.h5") as dump:
        assert dump["problem_type"][()].decode() == ("classification" if n_classes else "regression")
        assert (len(dump["X"]), dump["max_num_classes"][0]) == (45, n_classes)
        for at, episode in enumerate(map(clipped_and_standardised, open_release(release))):
            rows, features = dump["num_datapoints"][at], dump["num_features"][at]
            assert dump["train_test_split_index"][at] == dump["single_eval_pos"][at] == episode.n_support
            np.testing.assert_array_equal(dump["X"][at, :rows, :features], episode.x, strict=True)
            np.testing.assert_array_equal(dump["y"][at, :rows], episode.y)
            assert not dump["X"][at, :, features:].any()
            assert np.isin(dump["y"][at], episode.y).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dump.h5", "--batch-size", "6"], "these sizes work: 1, 2, 4, 8"),
        (["s3://bucket/dump.h5"], "a local file"),
        (["gs://bucket/dump.h5"], "a local file"),
        ([""], "is empty"),
        ([".", "--overwrite"], "is a folder"),
        ([f"{__file__}/out/dump.h5"], "test_adapters.py is a file, not a folder"),
    ],
)
def test_export_refuses_what_it_cannot_do_before_writing(uneven, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = export(uneven, *arguments)
    assert result.exit_code == 1 and message in result.output
    assert not list(tmp_path.iterdir())


def test_export_replaces_a_file_only_on_request_and_only_with_a_whole_dump(uneven, both_tasks, tmp_path):
    target = tmp_path / "out" / "dump.h5"
    target.parent.mkdir()
    target.write_text("precious")
    damaged = write_release(tmp_path / "damaged", 48)
    assert "exists" in export(uneven, target).output
    assert "mixes classification and regression" in export(both_tasks, target, "--overwrite").output
    assert damage_shard(damaged, "flip") in export(damaged, target, "--overwrite").output
    assert [file.read_text() for file in target.parent.iterdir()] == ["precious"]
    assert export(uneven, target, "--overwrite").exit_code == 0 and h5py.is_hdf5(target)


def test_a_large_table_is_exported_whole_in_few_chunks(tmp_path):
    release = write_release(tmp_path / "large", 2, rows=3001, features=101, block=2, group_size=1)
    export(release, tmp_path / "dump.h5")
    with h5py.File(tmp_path / "dump.h5") as dump:
        assert np.array_equal(dump["X"], [clipped_and_standardised(episode).x for episode in open_release(release)])
        assert dump["X"].id.get_num_chunks() <= 2 * 36


def test_export_follows_a_tilde_and_a_link(uneven, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "link.h5").symlink_to("disk/dump.h5")
    assert export(uneven, "~/link.h5").exit_code == 0
    assert h5py.is_hdf5(tmp_path / "disk/dump.h5") and (tmp_path / "link.h5").is_symlink()
