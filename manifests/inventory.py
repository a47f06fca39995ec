"""Finds the shards that a release lists and does not hold, from their sizes alone. It reads no shard."""

from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from manifests.codecs import FILES
from manifests.errors import MissingFileError
from manifests.schema import Manifest, Shard
from manifests.storage import Storage

MOST_FILES_MEASURED = 200_000  # past this, every shard is looked for, but sizes come from evenly spaced folders
MOST_SHARDS_ASKED_FOR = 64  # of a web server, which cannot list them
_SMALLEST_INDEX_BYTES = 150  # a Git LFS pointer is smaller
_REMOTE_THREADS = 16


def incomplete_shards(storage: Storage, manifest: Manifest) -> list[int]:
    """The numbers of the shards whose data or index is missing, or is smaller than it should be."""
    if not storage.can_list:
        return _incomplete_in_sample(storage, manifest)
    suffixes = FILES[manifest.format]
    folders = [list(shards) for _, shards in groupby(enumerate(manifest.shards), lambda pair: _folder(pair[1].path))]
    stride = -(-len(manifest.shards) * len(suffixes) // MOST_FILES_MEASURED)

    def check_folder(position: int) -> list[int]:
        shards = folders[position]
        return _missing(storage, shards) if position % stride else _missing_or_short(storage, shards, suffixes)

    with ThreadPoolExecutor(_REMOTE_THREADS if storage.remote else 1) as threads:
        return [number for numbers in threads.map(check_folder, range(len(folders))) for number in numbers]


def _incomplete_in_sample(storage: Storage, manifest: Manifest) -> list[int]:
    """Asks for the files of evenly spaced shards, one by one. The last is among them, as an upload often lacks it."""
    suffixes, stride = FILES[manifest.format], -(-len(manifest.shards) // MOST_SHARDS_ASKED_FOR)
    shards = list(enumerate(manifest.shards))[::-stride][::-1]
    paths = [shard.path + suffix for _, shard in shards for suffix in suffixes]
    paths += [shard.index_path for _, shard in shards]

    def size(path: str) -> int:
        try:
            return storage.open(path).size
        except MissingFileError:
            return 0

    with ThreadPoolExecutor(_REMOTE_THREADS) as threads:
        return _not_whole(dict(zip(paths, threads.map(size, paths), strict=True)), shards, suffixes)


def _missing_or_short(storage: Storage, shards: list[tuple[int, Shard]], suffixes: tuple[str, ...]) -> list[int]:
    sizes = {path: size for folder in _folders(shards[0][1]) for path, size in storage.sizes(folder).items()}
    return _not_whole(sizes, shards, suffixes)


def _not_whole(sizes: dict[str, int], shards: list[tuple[int, Shard]], suffixes: tuple[str, ...]) -> list[int]:
    def is_whole(shard: Shard) -> bool:
        file_sizes = [sizes.get(shard.path + suffix, 0) for suffix in suffixes]
        has_index = sizes.get(shard.index_path, 0) >= _SMALLEST_INDEX_BYTES
        return has_index and all(file_sizes) and sum(file_sizes) >= shard.bytes  # Windows line ends add bytes

    return [number for number, shard in shards if not is_whole(shard)]


def _missing(storage: Storage, shards: list[tuple[int, Shard]]) -> list[int]:
    paths = {f"{folder}/{name}" for folder in _folders(shards[0][1]) for name in storage.names(folder)}
    return [number for number, shard in shards if not {shard.path, shard.index_path} <= paths]


def _folders(shard: Shard) -> tuple[str, str]:
    return _folder(shard.path), _folder(shard.index_path)


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
