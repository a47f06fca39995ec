"""What the rest of the factory knows of a generator."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Protocol

from factory.prior.settings import Settings
from manifests.episode import Episode


class Generator(Protocol):
    sections: tuple[str, ...] = ()  # those of a recipe that it reads, beside the shape
    defaults: Mapping[str, Any] = MappingProxyType({})  # recipe keys in which it departs from the usual defaults
    limitations: tuple[str, ...] = ()  # the guarantees that it does not give
    code: tuple[tuple[str, str], ...] = ()  # the module and name of the user's function that it calls, if any
    libraries: tuple[str, ...] = ()  # those that decide its episodes, beside the ones that every generator uses
    environment: Mapping[str, str] = MappingProxyType({})  # variables that its workers must start with
    shard_episodes: int = 256  # the most in a shard: short tasks keep every worker busy until the end

    def check_installed(self) -> None:
        """Raise FactoryError if something that it needs is absent."""
        return None

    def generate(self, settings: Settings, seed: int, index: int, query_salt: int) -> tuple[Episode, list[str]]:
        """The episode, and the reason for each draw that was rejected before it."""

    def generate_together(self, settings: Settings, seed: int, indices: range) -> list[tuple[Episode, list[str]]]:
        """What `generate` gives for each index. A generator may have a faster way."""
        return [self.generate(settings, seed, index, 0) for index in indices]
