"""The cost of single episodes. These run inside a worker."""

import time
import tracemalloc

import numpy as np

from factory.prior.pipeline import generate
from factory.recipes import Recipe, load_recipe


def _warm_up() -> None:
    recipe = load_recipe("g4", ["shape.rows=100", "shape.features=8"])
    for index in range(300):
        generate(recipe, 0, index)


def seconds_each(recipe: Recipe, seed: int, n: int) -> np.ndarray:
    _warm_up()
    marks = [time.perf_counter()]
    for index in range(n):
        generate(recipe, seed, index)
        marks.append(time.perf_counter())
    return np.diff(marks)


def peak_bytes(recipe: Recipe, seed: int, n: int) -> int:
    """The most that any of `n` episodes has allocated at once."""
    _warm_up()
    tracemalloc.start()
    for index in range(n):
        generate(recipe, seed, index)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
