"""Kumo's and nanotabicl's batch forms, which need neither project here, and TabICL's own trainer on a live stream."""

import sys
from dataclasses import replace
from itertools import islice
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch

import factory
from factory.prior.pipeline import generate
from factory.recipes import load_recipe
from loaders import EpisodeLoader, KumoBatches, LoaderError, NanoTabICLBatches, TabICLBatches
from manifests import open_release
from tests.loading.scaled import clipped_and_standardised, scaled_for_kumo, scaled_for_nanotabicl, scaled_for_tabicl
from tests.loading.test_adapters import wild
from tests.support import make_episode, write_release


@pytest.mark.parametrize("scale", [scaled_for_kumo, scaled_for_nanotabicl, scaled_for_tabicl])
def test_no_query_has_a_say_in_how_a_trainers_tables_are_scaled(scale):
    episode = wild(0)
    before = scale(episode)
    episode.x[61:], episode.y[61:], episode.missing[61:, 1] = 1e9, -1e9, True
    after = scale(episode)
    np.testing.assert_array_equal(after.x[:61], before.x[:61])
    np.testing.assert_array_equal(after.y[:61], before.y[:61])
    assert np.nanmax(np.abs(after.x)) <= 100


@pytest.mark.parametrize("n_classes", [0, 3])
def test_kumo_gets_groups_standardised_on_the_observed_support(tmp_path, n_classes):
    def episode(index):
        return make_episode(index, 40, 5 + index // 2 % 2 * 92, 20 + index // 2, n_classes)

    path = write_release(tmp_path, 8, episode=episode, block=2, shape={"rows": [40, 40]})
    steps = list(islice(KumoBatches(EpisodeLoader(path, 4, shuffle=False), 2), 3))
    assert [[group.train_size for group in step] for step in steps] == [[20, 21], [22, 23], [20, 21]]
    assert [(group.x.shape, group.max_column_width) for group in steps[0]] == [((2, 40, 5), 8), ((2, 40, 97), 100)]
    group, stored = steps[0][1], open_release(path)[2]
    x = np.where(stored.missing, np.nan, stored.x)
    np.testing.assert_allclose(group.x[0], (x - np.nanmean(x[:21], 0)) / np.nanstd(x[:21], 0), atol=1e-4)
    y = stored.y if n_classes else (stored.y - stored.y[:21].mean()) / stored.y[:21].std()
    torch.testing.assert_close(group.y[0], torch.from_numpy(y))
    assert group.categorical_mask[0].tolist() == [kind == "nominal" for kind in stored.column_types]
    assert group.num_columns.tolist() == [97, 97]


def test_kumo_gets_no_column_that_is_flat_or_unobserved_in_the_support():
    episode = make_episode(features=5, missing_rate=0)
    episode.x[:12, :3] = 7
    episode.missing[:12, 1] = episode.missing[3, 2] = True
    scaled = scaled_for_kumo(episode)
    assert scaled.column_types == episode.column_types[2:]
    assert np.array_equal(np.isnan(scaled.x), episode.missing[:, 2:])


def test_kumo_refuses_groups_with_two_splits_and_steps_with_two_row_counts(uneven):
    with pytest.raises(LoaderError, match="cannot be cut into groups of 3"):
        KumoBatches(EpisodeLoader(uneven, 8), 3)
    with pytest.raises(LoaderError, match=r"group sizes work: 1, 2, 4, 8$"):
        KumoBatches(EpisodeLoader(uneven, 12), 6)
    with pytest.raises(LoaderError, match="cannot have one row count"):
        next(iter(KumoBatches(EpisodeLoader(uneven, 16), 4)))
    assert len(next(iter(KumoBatches(EpisodeLoader(uneven, 16, same_rows=False), 4)))) == 4


def test_nanotabicl_gets_endless_micro_batches_that_its_model_can_standardise_again(tmp_path):
    def episode(index):
        episode = wild(index, n_classes=3)
        episode.x[90, 3] = 5  # flat in the support alone
        return episode

    path = write_release(tmp_path, 8, episode=episode)
    batches = list(islice(NanoTabICLBatches(EpisodeLoader(path, 4)), 3))
    assert [(x.shape, y.dtype, n_train) for x, y, n_train in batches] == [((4, 100, 5), torch.float32, 60)] * 3
    x, _, _ = batches[0]
    assert not x[..., 3:].any() and x.abs().max() < 8
    torch.testing.assert_close(torch.std_mean(x[:, :60, :3], 1), (torch.ones(4, 3), torch.zeros(4, 3)))
    with pytest.raises(LoaderError, match=r": 1, 2, 4, 8$"):
        NanoTabICLBatches(EpisodeLoader(path, 3))


@pytest.fixture(scope="module")
def live_graph():
    settings = ["shape=stage1", "shape.rows=96", "shape.features=2:9", "shape.block=2"]
    live = factory.stream("graph", settings=settings, workers=1)
    yield live
    live.close()


def test_a_graph_table_is_not_clipped_twice_but_its_codes_are_standardised(live_graph):
    cut_again = codes_seen = 0
    for episode in live_graph[:24]:
        x, support = clipped_and_standardised(episode).x, episode.x[: episode.n_support]
        is_code = np.array(episode.column_types) == "nominal"
        assert np.array_equal(x[:, ~is_code], episode.x[:, ~is_code])
        codes = x[: episode.n_support, is_code & (support.std(0) > 0)]
        assert np.allclose(codes.mean(0), 0, atol=1e-5) and np.allclose(codes.std(0, ddof=1), 1, atol=1e-5)
        cut_again += not np.allclose(clipped_and_standardised(replace(episode, omega_json="{}")).x, x)
        codes_seen += codes.shape[1]
    assert cut_again and codes_seen


@pytest.mark.parametrize("scale", [clipped_and_standardised, scaled_for_nanotabicl])
@pytest.mark.parametrize(("setting", "is_clipped"), [("scm.clip=6", True), ("scm.graph.clip=50", False)])
def test_in_a_mix_each_column_is_clipped_once(scale, setting, is_clipped):
    shape = ["shape.rows=96", "shape.features=6", "shape.task=regression"]
    mix = ["scm.family={ graph = 3, mlp = 1 }", "realism.heavy_tails={ on = true, p = 0.5, share = 0.3 }"]
    recipe, kinds = load_recipe("graph", [*shape, *mix, setting]), set()
    for episode in (generate(recipe, 0, index)[0] for index in range(40)):
        as_raw, as_clipped = (
            scale(replace(episode, omega_json=omega)) for omega in ("{}", '{"scm": {"family": "tabicl-v2"}}')
        )
        is_graph, module = episode.omega["scm"]["family"] == "graph", episode.omega["realism"].get("heavy_tails")
        kept = np.full(6, is_graph and is_clipped)
        kept[module["columns"] if module else []] = False
        np.testing.assert_array_equal(scale(episode).x, np.where(kept, as_clipped.x, as_raw.x))
        np.testing.assert_array_equal(scale(episode).y, as_clipped.y if kept.all() and not module else as_raw.y)
        kinds.add((is_graph, bool(module)))
    assert len(kinds) == 4


def test_tabicls_own_trainer_runs_from_a_live_graph_stream(live_graph, tmp_path, monkeypatch):
    for unused in ("wandb", "transformers"):  # it imports them, for a logger and for schedules that are not chosen here
        monkeypatch.setitem(sys.modules, unused, MagicMock())
    from tabicl.train._run import Trainer
    from tabicl.train._train_config import build_parser

    options = (
        "--device cpu --amp False --dtype float32 --max_steps 3 --batch_size 8 --micro_batch_size 2 --n_jobs 1 "
        "--scheduler cosine_with_restarts --muon True --prior_type graph_scm --embed_dim 8 --col_num_inds 4 "
        "--col_affine False --col_feature_group same --col_target_aware True --col_num_blocks 1 --col_nhead 1 "
        "--row_num_blocks 1 --row_nhead 1 --icl_num_blocks 1 --icl_nhead 1 --save_temp_every 3"
    )
    trainer = Trainer(build_parser().parse_args([*options.split(), "--checkpoint_dir", str(tmp_path)]))
    trainer.dataloader = TabICLBatches(EpisodeLoader(live_graph, 8), micro_batch_size=2)
    before, given = torch.nn.utils.parameters_to_vector(trainer.model.parameters()).detach(), []
    trainer.model.register_forward_pre_hook(lambda _, arguments: given.append(arguments[0]))
    trainer.train()
    after = torch.nn.utils.parameters_to_vector(trainer.model.parameters())
    assert after.isfinite().all() and not torch.equal(after, before) and (tmp_path / "step-3.ckpt").exists()
    assert trainer.dataloader.state_dict()["consumed"] == 24
    tables = [torch.from_numpy(scaled_for_tabicl(episode).x) for episode in live_graph[:24]]
    for x, pair in zip(given, zip(tables[::2], tables[1::2], strict=True), strict=True):
        assert x.shape[2] == max(table.shape[1] for table in pair)  # v2 would read a wider batch's padding as data
        assert all(torch.equal(x[at, :, : table.shape[1]], table) for at, table in enumerate(pair))
