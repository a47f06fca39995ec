"""Checks a saved state against the loader that is to go on from it."""

from collections.abc import Mapping
from typing import Any

from loaders.errors import LoaderError, whole_number
from loaders.order import AFTER_RAMP, Shuffle
from loaders.schedule import Position
from loaders.sources import EpisodeSource, whole_and_indices
from loaders.stages import AnyOrder
from manifests import Release


def is_state_of(state: Mapping[str, Any], order: AnyOrder) -> bool:
    """Whether the state was saved from these sources, weights and seed."""
    return _has_sources(state, order) and all(state.get(key) == order.identity[key] for key in ("weights", "seed"))


def _has_sources(state: Mapping[str, Any], order: AnyOrder) -> bool:
    saved = state.get("releases")
    if not isinstance(saved, list) or len(saved) != len(order.sources):
        return False
    return all(_is_digest_of(digest, source) for digest, source in zip(saved, order.sources, strict=True))


def _is_digest_of(saved: str, source: EpisodeSource) -> bool:
    if saved == source.digest:
        return True
    whole, _ = whole_and_indices(source)
    return isinstance(whole, Release) and saved == source.digest.replace(whole.digest, whole.crlf_digest())


def _live_stream_advice(order: AnyOrder) -> str:
    """A release keeps its episodes through an upgrade, and a live stream may not."""
    for source in order.sources:
        if version := getattr(whole_and_indices(source)[0], "prior_version", None):
            return (
                ". If the recipe, length and seed are unchanged, the likely cause is the prior version, "
                f"now {version}: resume with the episode-factory that saved the state, or start again with a new seed"
            )
    return ""


def read_state(state: Mapping[str, Any], order: AnyOrder, shuffles: list[Shuffle]) -> tuple[Position, list[Shuffle]]:
    """The state's position, and how each source is shuffled from there on. `shuffles` is what the loader asks for."""
    keys = [*order.identity, *Position._fields]
    if isinstance(state, Mapping) and "releases" in state and ("stage_steps" in state) != ("stage_steps" in keys):
        raise LoaderError("one of this state and this loader has stages, and the other has none")
    if not isinstance(state, Mapping) or state.keys() != set(keys):
        raise LoaderError(f"this is not a loader's state, which has the keys {', '.join(keys)}")
    if not _has_sources(state, order):
        raise LoaderError(
            f"this state was saved from another release, release version or selection than {order.name}"
            f"{_live_stream_advice(order)}"
        )
    # Version 0.1.0 never shuffled a curriculum, and a run keeps the order that it began with.
    unshuffled: list[Shuffle] = [False if shuffle == AFTER_RAMP else shuffle for shuffle in shuffles]
    if state["shuffle"] == unshuffled:
        shuffles = unshuffled
    for key, ours in (order.identity | {"releases": state["releases"], "shuffle": shuffles}).items():
        if state[key] != ours:
            raise LoaderError(f"this state was saved with {key} {state[key]!r}, but the loader has {ours!r}")
    position = Position(*(whole_number(f"the state's {key}", state[key], 0) for key in Position._fields))
    if position.consumed > order.length:
        raise LoaderError(f"this state has consumed {position.consumed} of only {order.length} episodes")
    return position, shuffles
