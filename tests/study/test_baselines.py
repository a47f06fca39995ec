import multiprocessing
import os
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch

from factory.errors import FactoryError
from factory.prior.baselines import tabicl
from factory.prior.shapes import ShapeRanges
from manifests.invariants import violation
from tests.support import assert_same_episode

GENERATORS = ["tabicl-v1", "tabicl-v2"]
SHAPES = ShapeRanges(task="mixed", rows="60:80", features="3:5", classes="3:4", support="0.5:0.6", block=1)


@pytest.fixture(scope="module")
def generate():
    """Generates in a process with a fixed hash seed, as a build does."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with mock.patch.dict(os.environ, PYTHONHASHSEED="0"):
            pool.submit(int).result()
        yield lambda *arguments, **options: pool.submit(tabicl.tabicl_episode, *arguments, **options).result()


@pytest.mark.parametrize("generator", GENERATORS)
def test_episodes_are_valid_at_the_blocks_shape_and_depend_on_seed_and_index_alone(generate, generator):
    draws = [generate(generator, SHAPES, 0, index) for index in range(8)]
    for index, (episode, rejections) in enumerate(draws):
        shape = SHAPES.of_episode(0, index)
        assert violation(episode) is None
        assert (len(episode.y), episode.n_support, episode.attempt) == (shape.rows, shape.n_support, len(rejections))
        assert episode.x.shape[1] <= shape.features and episode.omega["scm"]["family"] == generator
        assert len(set(episode.y[: shape.n_support])) == episode.n_classes or shape.regression
        assert episode.n_classes in ((0,) if shape.regression else (3, 4))
    assert {bool(episode.n_classes) for episode, _ in draws} == {True, False}
    assert_same_episode(generate(generator, SHAPES, 0, 2)[0], draws[2][0])
    assert not np.array_equal(generate(generator, SHAPES, 1, 2)[0].y, draws[2][0].y)


def test_the_filters_of_v2_reject_draws_unless_turned_off(generate):
    shapes = ShapeRanges(task="regression", rows=40, features=3)
    on, off = (sum(len(generate("tabicl-v2", shapes, 0, i, filtered=f)[1]) for i in range(8)) for f in (True, False))
    assert on > off


def test_global_random_state_neither_matters_nor_changes():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    before, threads = states(), torch.get_num_threads()
    first, _ = tabicl.tabicl_episode("tabicl-v1", SHAPES, 0, 0)
    assert (states(), torch.get_num_threads()) == (before, threads)
    random.random(), np.random.rand(), torch.rand(1)  # noqa: NPY002
    assert_same_episode(tabicl.tabicl_episode("tabicl-v1", SHAPES, 0, 0)[0], first)


def test_a_shape_that_the_package_never_accepts_ends_in_a_message(monkeypatch):
    monkeypatch.setattr(tabicl, "MAX_DRAWS", 3)
    monkeypatch.setattr(sys, "flags", mock.Mock(wraps=sys.flags, hash_randomization=0))
    one_query = ShapeRanges(rows=20, features=3, support=0.95)
    with pytest.raises(FactoryError, match="no usable table of 20 rows, 19 of them support, in 3 draws"):
        tabicl.tabicl_episode("tabicl-v2", one_query, 0, 0)


@pytest.mark.skipif(not sys.flags.hash_randomization, reason="this process has a fixed hash seed")
def test_v2_refuses_a_process_in_which_it_would_not_repeat():
    with pytest.raises(FactoryError, match="PYTHONHASHSEED=0"):
        tabicl.tabicl_episode("tabicl-v2", SHAPES, 0, 0)
