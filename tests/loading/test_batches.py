"""What a batch holds."""

from unittest import mock

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from loaders import Batch, EpisodeDataset, EpisodeLoader, LoaderError, Mix, collate
from manifests import open_release
from manifests.episode import COLUMN_TYPES
from tests.loading.memory import indices
from tests.support import make_episode, write_release


def assert_holds(batch, release):
    for slot, index in enumerate(batch.index.tolist()):
        episode, rows = release[index], batch.support_mask[slot] | batch.query_mask[slot]
        columns = batch.feature_mask[slot]
        np.testing.assert_array_equal(batch.x[slot, rows][:, columns], episode.x, strict=True)
        np.testing.assert_array_equal(batch.missing[slot, rows][:, columns], episode.missing, strict=True)
        np.testing.assert_array_equal(batch.y[slot, batch.support_mask[slot]], episode.y[: episode.n_support])
        np.testing.assert_array_equal(batch.y[slot, batch.query_mask[slot]], episode.y[episode.n_support :])
        assert tuple(COLUMN_TYPES[code] for code in batch.column_types[slot, columns]) == episode.column_types
        assert batch.n_classes[slot] == episode.n_classes
        padding = ~(rows[:, None] & columns)
        assert not batch.x[slot, padding].any() and not batch.missing[slot, padding].any()
        assert (batch.column_types[slot, ~columns] == -1).all()


@pytest.mark.parametrize("batch_size", [1, 4, 8])
def test_a_dividing_size_gives_one_shape_and_one_split(uneven, batch_size):
    release = open_release(uneven)
    for batch in EpisodeLoader(uneven, batch_size):
        assert_holds(batch, release)
        assert batch.n_support.tolist() == [batch.split] * batch_size
        assert batch.n_rows.tolist() == [batch.x.shape[1]] * batch_size
        assert batch.feature_mask.all()
        assert batch.y.dtype == torch.int64


def test_other_sizes_are_padded_and_refuse_to_name_one_split(uneven):
    release, batches = open_release(uneven), list(EpisodeLoader(uneven, 11, shuffle=False))
    for batch in batches:
        assert_holds(batch, release)
    with pytest.raises(LoaderError, match="use support_mask and query_mask"):
        _ = batches[0].split


def test_equal_support_sizes_with_unequal_rows_are_not_one_split():
    with pytest.raises(LoaderError):
        _ = collate([make_episode(rows=20, n_support=8), make_episode(rows=24, n_support=8)]).split


def test_nan_appears_only_on_request_and_only_in_missing_cells(uneven):
    plain, marked = (next(iter(EpisodeLoader(uneven, 16, nan=nan))) for nan in (False, True))
    assert plain.x.isfinite().all() and plain.missing.any()
    assert torch.equal(marked.x.isnan(), plain.missing)
    assert torch.equal(marked.x[~plain.missing], plain.x[~plain.missing])
    assert torch.equal(marked.y, plain.y)


def test_regression_targets_are_not_rounded_beside_class_labels(tmp_path):
    write_release(tmp_path, 16, episode=lambda index: make_episode(index, n_classes=3 * (index < 8)))
    (batch,) = EpisodeLoader(tmp_path, 16)
    assert batch.y.dtype == torch.float32 and batch.y.isfinite().all()
    assert_holds(batch, open_release(tmp_path))


def test_both_formats_give_the_same_batches(uneven, tmp_path):
    zarr = write_release(tmp_path, 77, format="zarr")
    for ours, theirs in zip(EpisodeLoader(uneven), EpisodeLoader(zarr), strict=True):
        torch.testing.assert_close(ours.tensors(), theirs.tensors(), rtol=0, atol=0)


def test_a_mix_of_paths_delivers_each_episode_from_the_release_it_names(uneven, tmp_path):
    paths = [uneven, write_release(tmp_path, 24, seed=1, format="zarr")]
    batches = list(EpisodeLoader(Mix(dict.fromkeys(paths, 1))))
    for batch in batches:
        assert_holds(batch, open_release(paths[batch.source[0]]))
    assert {int(batch.source[0]) for batch in batches} == {0, 1}


def test_the_dataset_and_collate_work_in_a_plain_dataloader(uneven):
    dataset = EpisodeDataset(uneven)
    batches = list(DataLoader(dataset, 6, shuffle=True, collate_fn=collate, num_workers=1))
    assert sorted(indices(batches)) == list(range(77))
    for batch in batches:
        assert_holds(batch, dataset)
    assert dataset[-1].index == 76
    with pytest.raises(IndexError):
        dataset[77]


def test_every_tensor_moves_to_the_device_and_the_split_stays_known(uneven):
    expected, moved = (next(iter(EpisodeLoader(uneven, device=device))) for device in (None, "meta"))
    assert {tensor.device.type for tensor in moved.tensors().values()} == {"meta"}
    assert moved.split == expected.split


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_asking_for_absent_cuda_fails_at_once(uneven):
    with pytest.raises(LoaderError, match="no CUDA device"):
        EpisodeLoader(uneven, device="cuda")


def test_with_mock_streams_a_copy_starts_a_step_early_and_is_awaited_before_use(uneven, monkeypatch):
    expected, copied, cuda = indices(EpisodeLoader(uneven)), [], mock.MagicMock()
    cuda.Stream().record_event.side_effect = range(1, 100)
    monkeypatch.setattr(torch, "cuda", cuda)
    monkeypatch.setattr(torch.Tensor, "record_stream", cuda.record_stream, raising=False)
    monkeypatch.setattr(Batch, "pin_memory", lambda batch: batch)
    monkeypatch.setattr(Batch, "to", lambda batch, device, non_blocking: copied.append(batch) or batch)
    loader = EpisodeLoader(uneven, device="cuda")
    for step, batch in enumerate(loader, 1):
        assert batch is copied[step - 1] and len(copied) == min(step + 1, len(loader))
        cuda.current_stream().wait_event.assert_called_with(step)
        assert cuda.record_stream.call_count == step * len(batch.tensors())
        assert loader.state_dict()["consumed"] == 4 * step
    assert indices(copied) == expected and step == len(loader)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_copies_to_cuda_run_ahead_without_changing_batches_or_state(uneven):
    host, device = EpisodeLoader(uneven), EpisodeLoader(uneven, device="cuda")
    for expected, batch in zip(host, device, strict=True):
        assert batch.x.is_cuda
        torch.testing.assert_close(batch.to("cpu").tensors(), expected.tensors(), rtol=0, atol=0)
        assert device.state_dict() == host.state_dict()
