"""A recipe as a source for the loader: episodes are generated as they are read."""

import hashlib
import json
import os
import weakref
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from cluster import Pool, usable_cpus
from factory.build.plan import choose_layout
from factory.build.provenance import worker_environment
from factory.errors import FactoryError
from factory.prior.identity import PRIOR_VERSION
from factory.prior.streams import MAX_SEED
from factory.recipes import Recipe, load_recipe
from manifests import Episode
from manifests.release import ENDLESS


def stream(
    recipe: str | os.PathLike[str] | Recipe,
    n: int | None = None,
    *,
    seed: int = 0,
    settings: Sequence[str] = (),
    workers: int | None = None,
) -> "LiveStream":
    """The episodes that `factory build` would write, for `EpisodeLoader` to read.

    Args:
        recipe: A variant's name, a recipe file or a loaded recipe.
        n: How many episodes there are. By default they never run out.
        settings: Changes to a variant or file, as for `--set`: ["shape.rows=256"].
        workers: Generating processes. By default, the cores are shared out among this machine's ranks.
    """
    if isinstance(settings, str) or (settings and isinstance(recipe, Recipe)):
        raise FactoryError('settings is a list such as ["shape.rows=256"], and goes with a variant or a recipe file')
    if workers is None:
        workers = max(1, usable_cpus() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe, settings)
    recipe.maker.check_installed()
    return LiveStream(
        recipe,
        _within("n", ENDLESS if n is None else n, 1, ENDLESS),
        _within("seed", seed, 0, MAX_SEED),
        _within("workers", workers, 1, 4096),
    )


def _within(name: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise FactoryError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


class LiveStream:
    """A source for the loader, laid out like a build. Its workers start at the first read and end with it."""

    remote = True  # a read waits for another process
    prior_version = PRIOR_VERSION

    def __init__(self, recipe: Recipe, length: int, seed: int, workers: int) -> None:
        self.recipe, self._length, self.seed, self._workers = recipe, length, seed, workers
        self.uri = f"the live stream of {recipe.name}"
        self.block = recipe.shape.block
        self.shard_size, self.group_size = choose_layout(recipe)
        self.generator = recipe.generator
        horizon = recipe.curriculum.horizon if recipe.curriculum else 0
        # Episodes that never repeat gain nothing from a shuffle.
        self.ramp = length if length == ENDLESS else min(horizon, length)
        self.concurrency = 2 * workers  # so that a worker's next task is always waiting
        identity = [recipe.model_dump(mode="json"), length, seed, PRIOR_VERSION]
        self.digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
        self._pools: dict[int, Pool] = {}  # by process, since a forked copy must not use its parent's pipes
        weakref.finalize(self, _close, self._pools)

    def __len__(self) -> int:
        return self._length

    def __reduce__(self) -> tuple[Any, ...]:
        return LiveStream, (self.recipe, self._length, self.seed, self._workers)

    def read(self, start: int, stop: int) -> list[Episode]:
        """Generate episodes `start` to `stop - 1` in one worker. Calls from several threads run side by side."""
        if not 0 <= start <= stop <= self._length:
            raise IndexError(f"episodes {start}:{stop} are outside a stream of {self._length:,}")
        if os.getpid() not in self._pools:
            self._pools.setdefault(os.getpid(), Pool(self._workers, worker_environment(self.recipe)))
        return self._pools[os.getpid()].submit(_generate, self.recipe, self.seed, range(start, stop)).result()

    def close(self) -> None:
        """Stop the workers now. A later read starts new ones."""
        _close(self._pools)


def _close(pools: dict[int, Pool]) -> None:
    if pool := pools.pop(os.getpid(), None):
        pool.close()


def _generate(recipe: Recipe, seed: int, indices: range) -> list[Episode]:
    from factory.prior.pipeline import generate  # xgboost stays out of the trainer's process

    return [generate(recipe, seed, index)[0] for index in indices]
