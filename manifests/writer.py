"""Validates episodes and encodes them as a whole shard, before anything is stored."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from pydantic_core import from_json

from manifests import codecs
from manifests.content import shard_content
from manifests.episode import Episode
from manifests.errors import ReleaseError
from manifests.groups import decode_group, header_of
from manifests.invariants import checksum, content_digest, violation
from manifests.schema import (
    MAX_FILE_BYTES,
    EpisodeRecord,
    Group,
    Header,
    Place,
    Shard,
    ShardData,
    ShardIndex,
    ShardManifest,
    Span,
    Spec,
    sha256,
)
from manifests.spool import Spool
from manifests.storage import Storage, sha256_of

# Checking and encoding are much faster when generating does not push them out of the CPU's caches between calls.
# Large tables, which have groups of one, go one at a time.
GROUPS_PER_RUN = 16

Draw = tuple[Episode, list[str]]  # an episode, and why each earlier attempt at it was rejected


class Receipt(NamedTuple):
    """All that the release's manifest needs to know of a stored shard."""

    place: Place
    shard: Shard
    rejections: dict[str, int]


@dataclass(frozen=True)
class EncodedShard:
    receipt: Receipt
    files: dict[str, Spool]  # the shard's manifest is last, since it commits the others

    def store(self, storage: Storage) -> Receipt:
        for path, file in self.files.items():
            file.store(storage, path)
        return self.receipt


def encode_shard(spec: Spec, place: Place, draws: Iterable[Draw], fingerprint: str) -> EncodedShard:
    """Takes a few groups of `draws` at a time, so the episodes are never all held beside their encoding."""
    recorder = _EpisodeRecorder(spec, place.first)
    encoded = codecs.encode(spec.format, recorder.groups(draws))
    index = _build_index(encoded, recorder).encode()
    digest = sha256_of(encoded.files)
    data = ShardData(
        path=place.data_path(digest, spec.format),
        episodes=len(recorder.records),
        bytes=sum(file.size for file in encoded.files),
        sha256=digest,
        index_sha256=sha256(index),
        content=shard_content(spec, place.first, recorder.digests),
        fingerprint=fingerprint,
    )
    rejections = dict(sorted(recorder.rejections.items()))
    empty = ShardManifest(spec=spec.spec_digest(), shard=data, rejections=rejections, episodes=[]).encode()
    manifest = empty.removesuffix(b"]}") + b",".join(recorder.records) + b"]}"
    if len(manifest) > MAX_FILE_BYTES:
        raise ReleaseError(f"the ω of {data.episodes:,} episodes overfills a shard: give a smaller --shard-size")
    shard = Shard(**dict(data), manifest_sha256=sha256(manifest))
    files = {
        **{data.path + name: file for name, file in zip(codecs.FILES[spec.format], encoded.files, strict=True)},
        shard.index_path: Spool(index),
        shard.manifest_path: Spool(manifest),
    }
    return EncodedShard(Receipt(place, shard, rejections), files)


class _EpisodeRecorder:
    """Checks and records each episode on its way to the codec."""

    def __init__(self, spec: Spec, first: int) -> None:
        self.spec, self.first = spec, first
        # Held as JSON: a shard's parsed graphs are so many objects that they set off full garbage collections.
        self.records: list[bytes] = []
        self.digests: list[str] = []
        self.headers: list[Header] = []
        self.rejections: Counter[str] = Counter()

    def groups(self, draws: Iterable[Draw]) -> Iterator[list[Episode]]:
        unread, size = iter(draws), self.spec.group_size
        while run := list(islice(unread, size * GROUPS_PER_RUN if size > 1 else 1)):
            episodes = [self._record(*draw) for draw in run]
            yield from (episodes[start : start + size] for start in range(0, len(run), size))

    def _record(self, episode: Episode, rejections: list[str]) -> Episode:
        index = self.first + len(self.records)
        if problem := violation(episode) or (episode.index != index and f"it is numbered {episode.index}"):
            raise ReleaseError(f"episode {index} cannot be stored: {problem}")
        if not isinstance(from_json(episode.omega_json, allow_inf_nan=False), dict):
            raise ReleaseError(f"episode {index} cannot be stored: its ω is not a JSON object")
        self.headers.append(header := header_of(episode))
        self.digests.append(digest := content_digest(episode))
        record = EpisodeRecord(index=index, seed=self.spec.seed, attempt=header.attempt, digest=digest, omega={})
        self.records.append(record.encode().removesuffix(b"{}}") + episode.omega_json.encode() + b"}")
        if rejections:
            self.rejections.update(rejections)
        return episode


def _build_index(encoded: codecs.Encoded, recorder: _EpisodeRecorder) -> ShardIndex:
    groups = [Group(checksum(_join(encoded, placement.spans)), *placement) for placement in encoded.placements]
    sizes = [file.size for file in encoded.files]
    frame = _spans_outside_groups(sizes, groups)
    index = ShardIndex(
        first=recorder.first,
        sizes=sizes,
        frame=frame,
        frame_checksums=[checksum(_join(encoded, [span])) for span in frame],
        mask_padding=encoded.mask_padding,
        groups=groups,
        headers=recorder.headers,
    )
    _check_round_trip(encoded, index, recorder)
    return index


def _check_round_trip(encoded: codecs.Encoded, index: ShardIndex, recorder: _EpisodeRecorder) -> None:
    """The index depends on how a library lays out its bytes, so the largest group is decoded to check that."""
    position = max(range(len(index.groups)), key=lambda group: index.groups[group].y - index.groups[group].x)
    data, spec = _join(encoded, index.groups[position].spans), recorder.spec
    for decoded in decode_group(data, index, position, spec.group_size):
        record = EpisodeRecord.model_validate_json(recorder.records[decoded.index - index.first])
        if (content_digest(decoded), decoded.omega) != (record.digest, record.omega):
            raise ReleaseError(f"the installed {spec.format} library does not store values as the format requires")


def _join(encoded: codecs.Encoded, spans: list[Span]) -> bytes | memoryview:
    parts = [encoded.files[file].read(start, stop) for file, start, stop in spans]
    return parts[0] if len(parts) == 1 else b"".join(parts)


def _spans_outside_groups(sizes: list[int], groups: list[Group]) -> list[Span]:
    """Groups lie end to end within a file, which leaves at most its head and its tail."""
    starts = {span.file: span.start for span in groups[0].spans}
    stops = {span.file: span.stop for span in groups[-1].spans}
    ends = [
        (Span(file, 0, starts.get(file, 0)), Span(file, stops.get(file, 0), size)) for file, size in enumerate(sizes)
    ]
    return [span for pair in ends for span in pair if span.stop > span.start]
