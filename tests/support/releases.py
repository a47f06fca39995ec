import json
import math
from itertools import pairwise

import numpy as np

from manifests import Episode
from manifests.episode import COLUMN_TYPES
from manifests.locations import open_storage
from manifests.schema import Generator, Place, Spec
from manifests.versions import list_versions, publish
from manifests.writer import encode_shard


def make_episode(index=0, rows=24, features=3, n_support=None, n_classes=3, seed=0, missing_rate=0.1):
    """A valid random episode whose first feature decides its target. `n_classes=0` makes it a regression."""
    rng = np.random.default_rng([seed, index, 1])
    x = rng.standard_normal((rows, features), dtype=np.float32)
    y = x[:, 0].argsort().argsort() * n_classes // rows if n_classes else 2 * x[:, 0]
    imputed = (np.arange(features) % 2 == 1) & (missing_rate > 0)
    return Episode(
        index=index,
        x=x,
        y=y,
        missing=(rng.random(x.shape, dtype=np.float32) < missing_rate) & imputed,
        n_support=n_support or rows // 2,
        n_classes=n_classes,
        column_types=tuple(COLUMN_TYPES[column % len(COLUMN_TYPES)] for column in range(features)),
        imputation=tuple("mean" if flag else "none" for flag in imputed),
        attempt=0,
        omega_json=json.dumps({"scm": {"family": "mlp"}, "progress": 1.0, "target": {}, "realism": {}, "shift": {}}),
    )


def make_spec(
    *, format="parquet", seed=0, block=8, shard_size=16, group_size=None, ordered=False, name="test", **recipe
):
    return Spec(
        format=format,
        name=name,
        seed=seed,
        recipe={"name": name, **recipe},
        generator=Generator(prior_version=0, package_version="0", source_digest="0", libraries={}),
        ordered=ordered,
        lacks=(),
        block=block,
        shard_size=shard_size,
        group_size=group_size or math.gcd(4, block, shard_size),
    )


def write_release(path, n, *, rows=(16, 32), features=(2, 5), n_classes=3, episode=None, **spec_fields):
    """Write `n` episodes to a folder or URI, and return it. Calling it again with a larger `n` adds a version.

    `rows` and `features` are numbers or inclusive ranges, drawn once a block. `episode(index)` replaces the random
    episodes. The other keywords are those of `make_spec`.
    """
    spec, storage = make_spec(**spec_fields), open_storage(path)

    def random_episode(index):
        rng = np.random.default_rng([spec.seed, index // spec.block, 2])
        n_rows, n_features = (int(rng.integers(np.min(ends), np.max(ends) + 1)) for ends in (rows, features))
        n_support = int(n_rows * rng.uniform(0.4, 0.8))
        return make_episode(index, n_rows, n_features, n_support, n_classes, spec.seed)

    make = episode or random_episode
    ends = [version.episodes for version in list_versions(storage) if version.episodes < n]
    cuts = sorted({*range(0, n, spec.shard_size), *ends, *(min(end + -end % spec.group_size, n) for end in ends), n})
    places = [Place(first // spec.shard_size, first, stop) for first, stop in pairwise(cuts)]
    receipts = [
        encode_shard(spec, place, ((make(index), []) for index in place.indices), "test").store(storage)
        for place in places
    ]
    publish(storage, spec, receipts)
    return path


def assert_same_episode(actual, expected):
    for name, value in vars(expected).items():
        if isinstance(value, np.ndarray):
            np.testing.assert_array_equal(getattr(actual, name), value, strict=True)
        else:
            assert getattr(actual, name) == value, name
