"""Finds and publishes the finished versions of a release."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from manifests.card import dataset_card, is_edited
from manifests.content import release_content
from manifests.errors import DamageError, MissingFileError, ReleaseError, RivalVersionError
from manifests.inventory import incomplete_shards
from manifests.leftovers import find_leftovers
from manifests.locations import open_storage
from manifests.schema import Code, Manifest, Spec, parse, sha256
from manifests.storage import Storage
from manifests.writer import Receipt

MANIFEST = "manifest.json"
CARD = "README.md"
SPECS = "specs"


class Version(NamedTuple):
    episodes: int
    number: int

    @property
    def path(self) -> str:
        # With the size in the name, builds that race for one number cannot overwrite each other.
        return f"versions/{self.number:04d}-{self.episodes}.json"


def list_versions(storage: Storage) -> list[Version]:
    """From the smallest to the largest, which is the newest."""
    names = (re.fullmatch(r"([0-9]+)-([0-9]+)\.json", name) for name in storage.names("versions"))
    return sorted(Version(int(name[2]), int(name[1])) for name in names if name)


def find_manifest(location: str | os.PathLike[str], version: int | None = None) -> tuple[Storage, str]:
    """A release's storage and the path of one manifest in it, given the release's folder or a manifest."""
    storage, path = open_storage(location), MANIFEST
    # A URL is split as it was given, since its storage does not show a password or a signed query.
    base, mark, query = os.fspath(location).partition("?") if storage.remote else (storage.locate(), "", "")
    found = re.fullmatch(r"(.*?/)(versions/[0-9]+-[0-9]+\.json|[^/]+\.json)", base)
    if found and not Path(base).is_dir():
        storage, path = open_storage(found[1] + mark + query), found[2]
    if version is not None and not storage.can_list:
        if read_manifest(storage, path)[0].version != version:
            raise ReleaseError(
                f"{storage.locate()} cannot be listed, so name the version's manifest: "
                f"{storage.locate(f'versions/{version:04d}-EPISODES.json')}"
            )
    elif version is not None:
        paths = {entry.number: entry.path for entry in list_versions(storage)}
        if version not in paths:
            raise ReleaseError(f"{storage.locate()} has no version {version}: it has {sorted(paths) or 'none'}")
        path = paths[version]
    return storage, path


def read_manifest(storage: Storage, path: str) -> tuple[Manifest, str]:
    """A manifest and its digest."""
    try:
        text = storage.read_text(path)
    except MissingFileError:
        if path == MANIFEST and storage.can_list and storage.names(SPECS):
            raise ReleaseError(f"{storage.locate()} is unfinished: run its build again to finish it") from None
        raise DamageError(f"{storage.locate()} is not a release: it has no {path}") from None
    return parse(Manifest, text, storage.locate(path)), sha256(text)


def read_manifest_if_valid(storage: Storage, path: str) -> Manifest | None:
    try:
        return parse(Manifest, storage.read(path), storage.locate(path))
    except DamageError:
        return None


def version_path(manifest: Manifest) -> str:
    return Version(manifest.episodes, manifest.version).path


def publish(storage: Storage, spec: Spec, receipts: Iterable[Receipt], code: Code | None = None) -> Manifest:
    """Commit stored shards as a version, unless a version of that size is there already."""
    shards, rejections = [], Counter[str]()
    for receipt in sorted(receipts, key=lambda receipt: receipt.place.first):
        shards.append(receipt.shard)
        rejections.update(receipt.rejections)
    episodes, versions = sum(shard.episodes for shard in shards), list_versions(storage)
    version = next((entry for entry in versions if entry.episodes == episodes), None)
    manifest = read_manifest_if_valid(storage, version.path) if version else None
    if not manifest:
        manifest = Manifest(
            **dict(spec.spec()),
            version=version.number if version else 1 + max((entry.number for entry in versions), default=0),
            episodes=episodes,
            content=release_content(spec, shards),
            rejections=dict(sorted(rejections.items())),
            code=code,
            shards=shards,
        )
        if not _add_version(storage, manifest):
            copy_newest_to_root(storage)  # the rival may have copied this version there before it was withdrawn
            _remove_leftovers(storage, None)
            raise RivalVersionError(f"another version of {storage.locate()} holds these episodes in other shards")
    _remove_leftovers(storage, manifest)
    copy_newest_to_root(storage)
    return manifest


def _add_version(storage: Storage, manifest: Manifest) -> bool:
    """Of two rivals that write at once, at least one sees the other when it looks again, and withdraws."""
    if _has_rival(storage, manifest):
        return False
    storage.write(version_path(manifest), manifest_text(manifest), durable=True)
    if withdrawn := _has_rival(storage, manifest):
        storage.delete(version_path(manifest))
    return not withdrawn


def _has_rival(storage: Storage, manifest: Manifest) -> bool:
    """Each version must start with all the shards of the one before it."""
    versions = list_versions(storage)
    smaller = [version for version in versions if version.episodes < manifest.episodes]
    larger = [version for version in versions if version.episodes > manifest.episodes]
    neighbours = _valid_manifests(storage, smaller[-1:] + larger[:1])
    return any(other.shards[: len(manifest.shards)] != manifest.shards[: len(other.shards)] for other in neighbours)


def _remove_leftovers(storage: Storage, known: Manifest | None) -> None:
    """Delete the shards that repeat published episodes and that no version lists. `known` need not be read again."""
    versions = list_versions(storage)
    if not versions or not find_leftovers(storage, versions[-1].episodes, _listed_paths([known] if known else [])):
        return
    manifests = _valid_manifests(storage, versions)
    if len(manifests) < len(versions):  # a damaged version might list anything
        return
    if incomplete_shards(storage, manifests[-1]):  # then the leftovers may be the only copy of those episodes
        raise ReleaseError(
            f"{storage.locate(versions[-1].path)} lists shards that are missing, perhaps since another build was "
            f"running: run the build of {versions[-1].episodes:,} episodes again"
        )
    for path in find_leftovers(storage, versions[-1].episodes, _listed_paths(manifests)):
        (storage.delete_folder if path.endswith(".zarr") else storage.delete)(path)


def _valid_manifests(storage: Storage, versions: list[Version]) -> list[Manifest]:
    return [manifest for version in versions if (manifest := read_manifest_if_valid(storage, version.path))]


def _listed_paths(manifests: list[Manifest]) -> set[str]:
    shards = (shard for manifest in manifests for shard in manifest.shards)
    return {path for shard in shards for path in (shard.path, shard.index_path, shard.manifest_path)}


def manifest_text(manifest: Manifest) -> bytes:
    return manifest.encode(indent=1) + b"\n"


def copy_newest_to_root(storage: Storage) -> None:
    """Make the card and `manifest.json` describe the newest version, even one that a racing build adds meanwhile."""
    copied = None
    while (versions := list_versions(storage)) and (newest := versions[-1]) != copied:
        text, names = storage.read_text(newest.path), storage.names()
        stale = not _has_text(storage, MANIFEST, text)
        if stale or CARD not in names:
            _write_card(storage, parse(Manifest, text, storage.locate(newest.path)), replacing=CARD in names)
        if stale:
            storage.write(MANIFEST, text, durable=True)
        copied = newest


def _has_text(storage: Storage, path: str, text: bytes) -> bool:
    try:
        return storage.read_text(path) == text
    except DamageError:
        return False


def _write_card(storage: Storage, manifest: Manifest, replacing: bool) -> None:
    if replacing and is_edited(old := storage.read(CARD)):
        storage.write(f"README.edited-{sha256(old)[:8]}.md", old, durable=True)
    storage.write(CARD, dataset_card(manifest), durable=True)
