"""Episodes from the `tabicl` package: v1 is its `mix_scm` prior, v2 its `graph_scm` prior as TabICLv2 trained on it."""

import json
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tabicl.prior._dataset import GraphPrior, Prior, SCMPrior
from tabicl.prior.graph_lib._config import PriorConfig
from threadpoolctl import ThreadpoolController

from factory.errors import FactoryError
from factory.prior.global_state import seeded_globals
from factory.prior.shapes import Shape, ShapeRanges
from factory.prior.streams import keyed_rng
from manifests import Episode

MAX_DRAWS = 500
_THREAD_POOLS = ThreadpoolController()


def tabicl_episode(
    generator: str, shapes: ShapeRanges, seed: int, index: int, *, filtered: bool = True
) -> tuple[Episode, list[str]]:
    """One episode and a reason for each rejected draw. `filtered=False` turns off the two filters of v2."""
    if generator == "tabicl-v2" and sys.flags.hash_randomization:
        raise FactoryError("tabicl-v2 repeats its episodes only in a process started with PYTHONHASHSEED=0")
    shape = shapes.of_episode(seed, index)
    rejections: list[str] = []
    with seeded_globals(keyed_rng(seed, generator, index)), _one_thread(), warnings.catch_warnings(action="ignore"):
        while True:
            prior, settings = _draw_task(generator, shape, shapes.classes, filtered)
            x, y = _draw_table(prior, settings, rejections)
            flaw = _flaw(x, y, shape, shapes.classes[0])
            if flaw is None:
                break
            rejections.append(flaw)
    classes, labels = np.unique(y, return_inverse=True)  # the package leaves gaps where a class came out empty
    episode = Episode(
        index=index,
        x=x,
        y=y.astype(np.float32) if shape.regression else labels.astype(np.int64),
        missing=np.zeros(x.shape, dtype=bool),
        n_support=shape.n_support,
        n_classes=0 if shape.regression else len(classes),
        column_types=("continuous",) * x.shape[1],  # it standardises every column and does not say which are discrete
        imputation=("none",) * x.shape[1],
        attempt=len(rejections),
        omega_json=json.dumps({"scm": {"family": generator, "prior": settings["prior_type"]}}),
    )
    return episode, rejections


def _draw_task(generator: str, shape: Shape, classes: tuple[int, int], filtered: bool) -> tuple[Prior, dict[str, Any]]:
    """What the package's batch sampler would choose for one table, with the sizes given instead of drawn."""
    n_classes = random.randint(*classes)
    if generator == "tabicl-v1":
        prior = SCMPrior(regression=shape.regression, prior_type="mix_scm")
        sampled = {name: value() if callable(value) else value for name, value in prior.hp_sampling().items()}
        settings = {**prior.fixed_hp, **sampled, "prior_type": str(prior.get_prior())}
        n_classes = random.choice([classes[0], n_classes])  # v1 gives half of its tasks the fewest classes
    else:
        config = PriorConfig(filter_unpredictable_graphs=filtered, filter_unpredictable_datasets=filtered)
        prior = GraphPrior(regression=shape.regression, config=config)
        settings = {"config": config, "prior_type": "graph_scm"}
    return prior, settings | {
        "regression": shape.regression,
        "device": "cpu",
        "seq_len": shape.rows,
        "train_size": shape.n_support,
        "num_features": shape.features,
        "max_features": shape.features,
        "num_classes": None if shape.regression else n_classes,
    }


def _draw_table(prior: Prior, settings: dict[str, Any], rejections: list[str]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Run the package's own loop of drawing and checking, which has no bound, and count what it throws away."""

    def count_draw(x: torch.Tensor, width: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if len(rejections) >= MAX_DRAWS:
            raise FactoryError(
                f"TabICL made no usable table of {settings['seq_len']} rows, {settings['train_size']} of them support, "
                f"in {MAX_DRAWS} draws: ask for more support and query rows, or for fewer classes"
            )
        rejections.append("TabICL's own checks")
        return Prior.delete_unique_features(x, width)

    prior.delete_unique_features = count_draw  # the loop calls this once a draw
    x, y, width = prior.generate_dataset(settings)
    rejections.pop()  # it kept the last draw
    return np.ascontiguousarray(x[:, :width].numpy(), dtype=np.float32), y.numpy()


def _flaw(x: NDArray[Any], y: NDArray[Any], shape: Shape, fewest_classes: int) -> str | None:
    if not x.shape[1]:
        return "no varying feature"
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        return "non-finite values"
    if shape.regression:
        return None
    if not np.isin(y, y[: shape.n_support]).all():
        return "a class has no support row"
    return "too few classes" if len(np.unique(y)) < fewest_classes else None


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    try:
        with _THREAD_POOLS.limit(limits=1):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(threads)
