"""A recipe's episodes, generated as they are read: for a notebook, or as a source for the loader."""

import hashlib
import json
import os
import warnings
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from itertools import islice
from numbers import Integral
from typing import Any

from cluster import Pool, usable_cpus
from factory.build.layout import choose_layout
from factory.build.provenance import generator_identity, user_sources, worker_environment
from factory.build.tasks import load_on_node
from factory.errors import FactoryError
from factory.pinning import CLOSE_NOT_EQUAL, can_pin
from factory.prior.identity import PRIOR_VERSION, without_off_modules
from factory.prior.pipeline import generate_each
from factory.prior.streams import MAX_SEED
from factory.recipes import Recipe, load_recipe
from manifests import Episode
from manifests.release import ENDLESS
from manifests.sequence import EpisodeSequence

GROUPS_PER_TASK = 8  # in a loop over the episodes. Large tables, which have groups of one, go one at a time


def episodes(
    recipe: str | os.PathLike[str] | Recipe,
    n: int,
    seed: int = 0,
    settings: Sequence[str] = (),
    *,
    workers: int | None = None,
) -> "LiveStream":
    """The first `n` episodes that `factory build` would write, as a lazy sequence. Nothing is written.

    Args:
        recipe: A variant's name, a recipe file or a loaded recipe.
        n: How many episodes there are.
        seed: As for `stream`, and likewise `settings` and `workers`.
    """
    return stream(recipe, _within("n", n, 1, ENDLESS - 1), seed=seed, settings=settings, workers=workers)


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
        seed: With the recipe, this decides every episode.
        settings: Changes to a variant or file, as for `--set`: ["shape.rows=256"].
        workers: Generating processes. By default, the cores are shared out among this machine's ranks.
    """
    if isinstance(settings, str) or (settings and isinstance(recipe, Recipe)):
        raise FactoryError('settings is a list such as ["shape.rows=256"], and goes with a variant or a recipe file')
    if workers is None:
        workers = max(1, usable_cpus() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe, settings)
    recipe.maker.check_installed()
    if not can_pin():
        warnings.warn(f"this is not Linux on x86-64 with AVX2, so {CLOSE_NOT_EQUAL}", stacklevel=2)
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


class LiveStream(EpisodeSequence):
    """A sequence and a source for the loader, laid out like a build.

    Its workers start at the first read and end with it. They are set up as a build's are, so the episodes are equal
    whatever this process has imported.
    """

    remote = True  # a read waits for another process
    shards_grow = True
    prior_version = PRIOR_VERSION

    def __init__(self, recipe: Recipe, length: int, seed: int, workers: int) -> None:
        self.recipe, self._length, self.seed, self._workers = recipe, length, seed, workers
        self.uri = f"the live stream of {recipe.name}"
        self.block, self.shape_ranges = recipe.shape.block, recipe.shape.model_dump(mode="json")
        self.shard_size, self.group_size = choose_layout(recipe)
        self.generator = recipe.generator
        horizon = recipe.curriculum.horizon if recipe.curriculum else 0
        # Episodes that never repeat gain nothing from a shuffle.
        self.ramp = length if length == ENDLESS else min(horizon, length)
        self.concurrency = 2 * workers  # so that a worker's next task is always waiting
        self._recipe_json, self._user_code = recipe.model_dump_json(), _user_code(recipe)
        identity = [without_off_modules(recipe.model_dump(mode="json")), self._user_code, length, seed, PRIOR_VERSION]
        self.digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
        self._pools: dict[int, Pool] = {}  # by process, since a forked copy must not use its parent's pipes
        weakref.finalize(self, _close, self._pools)

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        length = "Endless" if self._length == ENDLESS else f"{self._length:,}"
        return f"<{length} episodes of {self.recipe.name}, seed {self.seed}, made as they are read>"

    def __reduce__(self) -> tuple[Any, ...]:
        return LiveStream, (self.recipe, self._length, self.seed, self._workers)

    def read(self, start: int, stop: int) -> list[Episode]:
        """Generate episodes `start` to `stop - 1` in one worker. Calls from several threads run side by side."""
        return self._submit(start, stop).result()

    def iterate(self, start: int, stop: int) -> Iterator[Episode]:
        """Every worker generates a little ahead."""
        size = self.group_size * GROUPS_PER_TASK if self.group_size > 1 else 1
        tasks = (self._submit(first, min(first + size, stop)) for first in range(start, stop, size))
        pending = deque(islice(tasks, self.concurrency))
        try:
            while pending:
                yield from pending.popleft().result()
                pending.extend(islice(tasks, 1))
        finally:
            for task in pending:
                task.cancel()

    def _submit(self, start: int, stop: int) -> Future[list[Episode]]:
        if not 0 <= start <= stop <= self._length:
            raise IndexError(f"episodes {start}:{stop} are outside a stream of {self._length:,}")
        if os.getpid() not in self._pools:
            self._pools.setdefault(os.getpid(), Pool(self._workers, worker_environment(self.recipe)))
        return self._pools[os.getpid()].submit(
            _generate, self._recipe_json, self._user_code, self.seed, range(start, stop)
        )

    def close(self) -> None:
        """Stop the workers now. A later read starts new ones."""
        _close(self._pools)


def _close(pools: dict[int, Pool]) -> None:
    if pool := pools.pop(os.getpid(), None):
        pool.close()


def _user_code(recipe: Recipe) -> dict[str, str]:
    return user_sources(generator_identity(recipe)) if recipe.user_modules else {}


def _generate(recipe_json: str, user_code: dict[str, str], seed: int, indices: range) -> list[Episode]:
    recipe, loaded = load_on_node(recipe_json, indices.start)
    if user_sources(loaded) != user_code:  # or workers that started before and after the edit would disagree
        raise FactoryError(f"{' or '.join(recipe.user_modules)} has been edited since these episodes were asked for")
    return [episode for episode, _ in generate_each(recipe, seed, indices)]
