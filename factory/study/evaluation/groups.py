"""Sorts episodes into groups by one of their settings."""

import difflib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from factory.errors import FactoryError, suggestion
from factory.study.sampling import dotted_items
from manifests import Episode

BINS = 4
FEW_VALUES = 6  # up to this many different numbers get one group each

Settings = Mapping[str, Any]  # by dotted key


def settings_of(episode: Episode) -> Settings:
    """All of ω, each part of it that is present, such as a module that fired, and the episode's sizes."""
    omega, (rows, features) = episode.omega, episode.x.shape
    shape = {"rows": rows, "features": features, "classes": episode.n_classes, "support": episode.n_support / rows}
    sections = {name: section for name, section in omega.items() if isinstance(section, dict)}
    parts = {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}
    return parts | dict(dotted_items(omega)) | dict(dotted_items({"shape": shape}))


def check_key(key: str, settings: Sequence[Settings]) -> None:
    known = sorted(set().union(*settings))
    if key in known:
        return
    inside = [name for name in known if name.startswith(f"{key}.")]
    if inside:
        raise FactoryError(
            f"{key} holds several settings: choose from {', '.join(_cut_to(inside, key.count('.') + 2))}"
        )
    nearest = difflib.get_close_matches(key, known, n=1)
    raise FactoryError(f"none of the episodes has the setting {key!r}: {suggestion(key, nearest or _cut_to(known, 2))}")


def _cut_to(keys: Sequence[str], depth: int) -> list[str]:
    return list(dict.fromkeys(".".join(key.split(".")[:depth]) for key in keys))


def groups_by(key: str, settings: Sequence[Settings]) -> dict[str, list[int]]:
    """The positions of the episodes in each group, by its label. Every episode is in one group."""
    values = {position: own[key] for position, own in enumerate(settings) if own.get(key) is not None}
    kinds, rest = {type(value) for value in values.values()}, "absent"
    if kinds == {dict}:
        groups, rest = {"on": list(values)}, "off"
    elif kinds == {list}:
        by_length = _by_number({position: len(value) for position, value in values.items()})
        groups = {f"{label} listed": members for label, members in by_length.items()}
    elif kinds <= {int, float}:
        groups = _by_number(values)
    else:
        names = {position: str(value) for position, value in values.items()}
        groups = {name: [p for p in names if names[p] == name] for name in sorted(set(names.values()))}
    if others := [position for position in range(len(settings)) if position not in values]:
        groups.setdefault(rest, []).extend(others)
    return groups


def _by_number(values: Mapping[int, float]) -> dict[str, list[int]]:
    """Bins of about equal counts, which equal values never straddle."""
    numbers, positions = np.array(list(values.values())), np.array(list(values))
    edges = np.unique(numbers)
    if len(edges) > FEW_VALUES:
        edges = np.unique(np.quantile(numbers, np.arange(1, BINS + 1) / BINS, method="inverted_cdf"))
    bins = [edges.searchsorted(numbers) == number for number in range(len(edges))]
    ends = [(numbers[members].min(), numbers[members].max()) for members in bins]
    distinct = set(itertools.chain(*ends))
    digits = next(n for n in itertools.count(3) if len({_text(end, n) for end in distinct}) == len(distinct))
    labels = (" to ".join(dict.fromkeys(_text(end, digits) for end in pair)) for pair in ends)
    return {label: positions[members].tolist() for label, members in zip(labels, bins, strict=True)}


def _text(number: float, digits: int) -> str:
    return str(int(number)) if number == int(number) else f"{number:.{digits}g}"
