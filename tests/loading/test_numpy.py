"""Batches for programs that have no torch."""

import json
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest

from loaders import EpisodeLoader, NumpyLoader
from tests.loading.memory import indices

WITHOUT_TORCH = """
import json, sys
sys.modules["torch"] = None  # importing it now fails, as where it is not installed
from loaders import NumpyLoader
loader = NumpyLoader(sys.argv[1], 4, rank=1, world_size=2)
loader.load_state_dict(json.loads(sys.argv[2]))
print([index for batch in loader for index in batch.index[batch.query_mask.any(1)].tolist()])
"""


def test_numpy_batches_equal_the_tensors(uneven):
    for ours, theirs in zip(NumpyLoader(uneven, 11, nan=True), EpisodeLoader(uneven, 11, nan=True), strict=True):
        for name in [*theirs.tensors(), "support_mask", "query_mask", "feature_mask"]:
            assert isinstance(getattr(ours, name), np.ndarray)
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name).numpy(), strict=True)


def test_a_rank_without_torch_goes_on_from_a_pytorch_loaders_state(uneven):
    loader = EpisodeLoader(uneven, 4, rank=1, world_size=2)
    loop = iter(loader)
    list(islice(loop, 2))
    command = [sys.executable, "-c", WITHOUT_TORCH, uneven, json.dumps(loader.state_dict())]
    assert json.loads(subprocess.check_output(command, timeout=200)) == indices(loop)


def test_a_name_that_needs_torch_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match=r"EpisodeLoader needs torch: run pip install .*train"):
        from loaders import EpisodeLoader  # noqa: F401
