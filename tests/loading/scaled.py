"""The adapters' scalings, each as a function from one episode to another."""

from dataclasses import replace
from functools import partial

from loaders import scaling
from loaders.stacking import stack
from manifests.episode import COLUMN_TYPES


def _alone(transform, episode):
    arrays = {name: array[0] for name, array in stack([episode], transform).items()}
    types = tuple(COLUMN_TYPES[code] for code in arrays["column_types"])
    return replace(episode, x=arrays["x"], y=arrays["y"], missing=arrays["missing"], column_types=types)


clipped_and_standardised = partial(_alone, scaling.clipped_and_standardised)
scaled_for_kumo = partial(_alone, scaling.scaled_for_kumo)
scaled_for_nanotabicl = partial(_alone, scaling.scaled_for_nanotabicl)
scaled_for_tabicl = partial(_alone, scaling.scaled_for_tabicl)
