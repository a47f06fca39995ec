"""The faults that a stored shard can suffer. They work on a folder or on S3, in either format."""

from manifests import open_release
from manifests.codecs import FILES

DAMAGES = ("flip", "truncate", "delete", "swap")


def damage_shard(location, kind, number=1):
    """Damage a shard, and return the path that errors must name. A swap exchanges it with the shard before."""
    release = open_release(location)
    storage, names = release.storage, FILES[release.manifest.format]
    shard, other = (release.manifest.shards[number - back].path for back in (0, 1))
    path = max((shard + name for name in names), key=lambda path: storage.open(path).size)
    data = bytearray(storage.read(path))
    if kind == "flip":
        data[len(data) // 2] ^= 1
        storage.write(path, bytes(data))
    elif kind == "truncate":
        storage.write(path, bytes(data[: len(data) // 2]))
    elif kind == "delete":
        storage.delete(path)
    else:
        for name in names:
            ours, theirs = storage.read(shard + name), storage.read(other + name)
            storage.write(shard + name, theirs)
            storage.write(other + name, ours)
    return shard
