"""One episode, as a pure function of (recipe, seed, index)."""

import functools
import sys
from collections.abc import Iterator

from factory.errors import FactoryError, suggestion
from factory.prior import guards
from factory.prior.generators.function import FunctionGenerator
from factory.prior.generators.oprior import OPrior
from factory.prior.generators.protocol import Generator
from factory.prior.generators.tabicl import TabICL
from factory.prior.settings import Settings
from manifests.episode import Episode
from manifests.invariants import content_digest

GENERATORS: dict[str, Generator] = {"oprior": OPrior(), "tabicl-v1": TabICL(), "tabicl-v2": TabICL()}

_MOST_TOGETHER = 64
_CELLS_TOGETHER = 1 << 19  # at the largest shape, so that the tables stay in the cache too

_repeated: set[str] = set()  # users' code that this process has seen give one episode twice


@functools.cache
def find_generator(name: str) -> Generator:
    """The generator that a recipe names. Nothing of the user's is imported yet."""
    module, colon, function = name.partition(":")
    if colon and all(word.isidentifier() for word in [*module.split("."), function]):
        return FunctionGenerator(name)
    if name not in GENERATORS:
        raise FactoryError(f"unknown generator {name!r}: {suggestion(name, [*GENERATORS, 'MODULE:FUNCTION'])}")
    return GENERATORS[name]


def generate(settings: Settings, seed: int, index: int, query_salt: int = 0) -> tuple[Episode, list[str]]:
    """The episode, and the reason for each draw that was rejected before it.

    Another `query_salt` gives the same task and support with fresh query rows.
    """
    draw = functools.partial(find_generator(settings.generator).generate, settings, seed, index, query_salt)
    guards.has_run.clear()
    try:
        had_torch = "torch" in sys.modules
        episode, rejections = draw()
        if guards.has_run and not had_torch and "torch" in sys.modules:  # its state was neither seeded nor watched
            episode, rejections = draw()
        # An unseeded generator or a clock leaves no trace but this.
        if not guards.has_run <= _repeated and content_digest(draw()[0]) != content_digest(episode):
            raise guards.PluginError(
                " or ".join(sorted(guards.has_run)),
                "one seed gave two different episodes: take all randomness from the generator that it is given, "
                "and keep no state between calls",
            )
    except guards.PluginError as error:
        raise FactoryError(f"{error.code_name} failed on episode {index}: {error.cause}") from error.__cause__
    _repeated.update(guards.has_run)
    return episode, rejections


def generate_each(settings: Settings, seed: int, indices: range) -> Iterator[tuple[Episode, list[str]]]:
    """What `generate` gives for each index, in less time if the tables are small."""
    generator = find_generator(settings.generator)
    if settings.plugins or generator.code:  # users' code is watched one episode at a time
        yield from (generate(settings, seed, index) for index in indices)
        return
    together = min(max(_CELLS_TOGETHER // (settings.shape.rows[1] * settings.shape.features[1]), 1), _MOST_TOGETHER)
    for start in range(0, len(indices), together):
        yield from generator.generate_together(settings, seed, indices[start : start + together])
