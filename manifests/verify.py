"""Checks stored shards against their manifests. Nothing here needs the generator."""

from collections.abc import Iterator

from manifests.content import shard_content
from manifests.episode import Episode
from manifests.errors import DamageError
from manifests.invariants import content_digest, violation
from manifests.reader import BufferedRange, ShardReader, read_document
from manifests.schema import Code, CodeFile, Shard, ShardManifest, Spec, sha256
from manifests.storage import Storage, sha256_of

_REQUEST_BYTES = 64 << 20  # a remote shard up to this size is fetched once, and a larger one in parts
_GROUPS_PER_READ = 16


def read_shard_manifest(storage: Storage, shard: Shard) -> ShardManifest:
    path = shard.manifest_path
    manifest = read_document(storage, path, ShardManifest, shard.manifest_sha256)
    if dict(manifest.shard) | {"manifest_sha256": shard.manifest_sha256} != dict(shard):
        raise DamageError(f"{storage.locate(path)} and the release's manifest disagree about {shard.path}")
    return manifest


def read_code_file(storage: Storage, file: CodeFile) -> bytes:
    data = storage.read_text(file.path) if file.path.endswith(".txt") else storage.read(file.path)
    if sha256(data) != file.sha256:
        storage.refuse_lfs_pointer(file.path, data)
        raise DamageError(f"{storage.locate(file.path)} is damaged: its SHA-256 is not the one in the manifest")
    return data


def code_problems(storage: Storage, code: Code | None) -> dict[str, str]:
    """What is wrong with each file of stored code that is missing or damaged, by its path."""
    problems = {}
    for file in code.files if code else ():
        try:
            read_code_file(storage, file)
        except DamageError as error:
            problems[file.path] = str(error)
    return problems


def open_intact(storage: Storage, spec: Spec, shard: Shard) -> ShardReader:
    """Raises DamageError unless all of a shard's data and index are as they were written."""
    reader = ShardReader(storage, spec, shard)
    files = reader.open_files()
    if storage.remote and shard.bytes <= _REQUEST_BYTES:
        files = [BufferedRange.of(file, 0, file.size) for file in files]
    if (sha256_of(files, _REQUEST_BYTES) if storage.remote else sha256_of(files)) != shard.sha256:
        raise reader.damage_error("its SHA-256 is not the one in the manifest")
    reader.read_from(files)
    return reader


def audit_shard(storage: Storage, spec: Spec, shard: Shard) -> tuple[list[str], dict[str, int] | None]:
    """Everything that is wrong with a shard, and its rejection counts if they can be read."""
    problems, manifest = [], None
    try:
        manifest = read_shard_manifest(storage, shard)
    except DamageError as error:
        problems.append(str(error))
    try:
        reader, size = open_intact(storage, spec, shard), spec.group_size
        size *= _GROUPS_PER_READ if size > 1 else 1  # a group of one means large tables
        groups = (reader.read(start, min(start + size, shard.episodes)) for start in range(0, shard.episodes, size))
        found = _episode_problems((episode for group in groups for episode in group), spec, shard, manifest)
        problems += [f"{storage.locate(shard.path)}: {problem}" for problem in found]
    except DamageError as error:
        problems.append(str(error))
    return problems, manifest.rejections if manifest else None


def _episode_problems(
    episodes: Iterator[Episode], spec: Spec, shard: Shard, manifest: ShardManifest | None
) -> Iterator[str]:
    records = {record.index: record for record in manifest.episodes} if manifest else {}
    digests: list[str] = []
    shapes: dict[int, tuple[int, int, bool]] = {}
    for episode in episodes:
        digests.append(content_digest(episode))
        record = records.get(episode.index)
        shape = len(episode.y), episode.n_support, episode.n_classes == 0
        if problem := violation(episode):
            yield f"episode {episode.index}: {problem}"
        if shapes.setdefault(episode.index // spec.block, shape) != shape:
            yield f"episode {episode.index} does not share its block's rows, split and task"
        if manifest and (not record or (record.digest, record.attempt) != (digests[-1], episode.attempt)):
            yield f"episode {episode.index} is not the one in the shard's manifest"
    if shard_content(spec, spec.place_of(shard).first, digests) != shard.content:
        yield "its content digest is not the one in the manifest"
