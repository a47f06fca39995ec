"""A recipe as a live source, beside a real build of it."""

import gc
import json
import pickle
import re
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import psutil
import pytest
import torch

import factory
from factory.build import build_release
from factory.errors import FactoryError
from factory.prior.identity import PRIOR_VERSION
from factory.recipes import load_recipe
from loaders import EpisodeLoader, LoaderError, Mix
from manifests import ReleaseError
from tests.loading.memory import indices

SETTINGS = ["shape.rows=48:64", "shape.features=3:6", "shape.block=8", "shape.task=mixed"]


def live(n=None, seed=5, settings=(), workers=1):
    return factory.stream("g2b", n, seed=seed, settings=[*SETTINGS, *settings], workers=workers)


def assert_same_batches(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        torch.testing.assert_close(ours.tensors(), theirs.tensors(), rtol=0, atol=0)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("built")
    build_release(load_recipe("g2b", SETTINGS), 80, path, seed=5, workers=1)
    return path


@pytest.mark.parametrize("start_method", ["fork"], indirect=True)
def test_a_stream_gives_the_batches_of_a_build_also_in_a_forked_worker(built, start_method):
    source = live(80, workers=2)
    assert_same_batches(EpisodeLoader(source), EpisodeLoader(built))
    assert_same_batches(EpisodeLoader(source, num_workers=1), EpisodeLoader(built))


def test_an_endless_stream_resumes_on_other_ranks_and_its_workers_end_with_it(built):
    before = set(psutil.Process().children())
    source = pickle.loads(pickle.dumps(live()))
    loader = EpisodeLoader(source, 8)
    assert_same_batches(islice(loader, 3), EpisodeLoader(built, 8, steps=3, shuffle=False))
    second_rank = EpisodeLoader(source, 4, rank=1, world_size=2, steps=5)
    second_rank.load_state_dict(loader.state_dict())
    assert indices(second_rank) == [28, 29, 30, 31, 36, 37, 38, 39]
    (worker,) = set(psutil.Process().children()) - before
    del source, loader, second_rank
    gc.collect()
    assert not psutil.wait_procs([worker], timeout=30)[1]


def test_a_state_belongs_to_one_recipe_and_seed():
    state = EpisodeLoader(live()).state_dict()
    EpisodeLoader(live(workers=2)).load_state_dict(state)
    for other in (live(seed=6), live(settings=["shape.rows=50"])):
        with pytest.raises(LoaderError, match="another release"):
            EpisodeLoader(other).load_state_dict(state)


def test_a_state_of_prior_version_2_is_refused_with_that_cause():
    saved = json.loads((Path(__file__).parents[1] / "fixtures" / "live-state-1.json").read_text())
    with pytest.raises(LoaderError, match=f"likely cause is the prior version, now {PRIOR_VERSION}: resume with"):
        EpisodeLoader(factory.stream("g2b", seed=5, workers=1)).load_state_dict(saved)


def test_a_stream_does_not_mix_with_a_release_of_its_seed(built):
    with pytest.raises(LoaderError, match="both have seed 5"):
        Mix({live(): 1, built: 1})


def test_an_unfinished_build_is_refused_by_name(built, tmp_path):
    stopped = shutil.copytree(built, tmp_path / "stopped", ignore=shutil.ignore_patterns("manifest.json", "versions"))
    with pytest.raises(ReleaseError, match=f"{re.escape(str(stopped))} is unfinished"):
        EpisodeLoader(stopped)


def test_an_unguarded_script_keeps_torch_and_the_generator_in_separate_processes(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, factory\n"
        "assert 'numpy' not in sys.modules\n"
        "import loaders, psutil\n"
        f"loader = loaders.EpisodeLoader(factory.stream('g2b', settings={SETTINGS}, workers=1))\n"
        "print(next(iter(loader)).index.tolist())\n"
        "assert 'sklearn' not in sys.modules\n"
        "(worker,) = psutil.Process().children()\n"
        "assert sys.platform != 'linux' or not any('libtorch' in file.path for file in worker.memory_maps())\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True, timeout=200) == "[0, 1, 2, 3]\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "g2x"}, "g2x"),
        ({"n": 0}, "n must be"),
        ({"seed": -1}, "seed must be"),
        ({"workers": 0}, "workers must be"),
        ({"settings": "shape.rows=64"}, "settings is a list"),
        ({"settings": ["shape.rowz=64"]}, "rowz"),
    ],
)
def test_a_bad_request_fails_before_anything_starts(options, message):
    with pytest.raises(FactoryError, match=message):
        factory.stream(**{"recipe": "g2b"} | options)


def test_a_baseline_without_its_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tabicl", None)
    with pytest.raises(FactoryError, match=re.escape("pip install 'episode-factory[baselines]'")):
        factory.stream("tabicl-v1")
