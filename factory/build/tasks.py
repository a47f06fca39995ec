"""What workers do. The pool and Ray run the same functions, and each is safe to repeat."""

import contextlib
import functools
import json
import socket
from typing import TYPE_CHECKING, NamedTuple

from factory.build.provenance import generator_differences, generator_identity, listed
from factory.errors import FactoryError
from manifests.errors import DamageError, MissingFileError
from manifests.schema import Generator, Place, Shard, ShardManifest, Spec, parse, sha256
from manifests.storage import Storage
from manifests.verify import open_intact, read_shard_manifest
from manifests.writer import Receipt, encode_shard

if TYPE_CHECKING:
    from factory.recipes import Recipe


class Build(NamedTuple):
    """What every shard of one run has in common."""

    storage: Storage
    spec: Spec
    recipe: str  # as JSON, so that a node without its plugins can say so
    marker: str = ""  # a file that the driver wrote, and that a node must see
    fingerprint: str | None = None  # what a node's must be; None allows any


class PlannedShard(NamedTuple):
    place: Place
    published: Shard | None  # what this shard must be, if a finished version lists it
    shard_manifests: list[str]  # the paths of those that earlier runs left for it


# A worker keeps the code that it imported, whatever happens to the files later. Ray's workers can outlive a build,
# and loading another recipe may reload that code, so only the last one is kept.
@functools.lru_cache(maxsize=1)
def _loaded(text: str) -> tuple["Recipe", Generator]:
    from factory.recipes.schema import named_modules, parse_recipe
    from factory.recipes.user_code import import_as_saved

    data = json.loads(text)
    for module in named_modules(data):
        import_as_saved(module)
    recipe = parse_recipe(data)
    recipe.maker.check_installed()
    return recipe, generator_identity(recipe)


def load_on_node(recipe: str, episode: int) -> tuple["Recipe", Generator]:
    """The recipe, from its JSON, and the code that this node has for it."""
    try:
        return _loaded(recipe)
    except FactoryError as error:
        raise FactoryError(f"node {socket.gethostname()} cannot make episode {episode}: {error}") from error


def check_node(build: Build, episode: int) -> str:
    """Refuse to generate on a machine that would spoil the release. Returns its numeric fingerprint."""
    from factory.build.numerics import numeric_fingerprint

    node = f"node {socket.gethostname()}"
    if generator_differences(build.spec.generator, load_on_node(build.recipe, episode)[1]):
        _loaded.cache_clear()  # it may hold the code of an earlier build
    _, here = load_on_node(build.recipe, episode)
    if found := generator_differences(build.spec.generator, here):
        raise FactoryError(f"{node} runs different generator code: the build's {listed(found)}")
    check_node_sees_file(build.storage, build.marker)
    fingerprint = numeric_fingerprint(here)
    if build.fingerprint not in (None, fingerprint):
        raise mixed_numerics({"the other shards": build.fingerprint or "", node: fingerprint})
    return fingerprint


def check_node_sees_file(storage: Storage, path: str) -> None:
    """Refuse to work on a machine that lacks a file which the driver can see."""
    try:
        storage.open(path)
    except MissingFileError:
        raise FactoryError(
            f"node {socket.gethostname()} cannot see {storage.locate()}: use a shared file system or a bucket"
        ) from None


def mixed_numerics(fingerprints: dict[str, str]) -> FactoryError:
    examples = [f"{fingerprint} for {place}" for fingerprint, place in {v: k for k, v in fingerprints.items()}.items()]
    return FactoryError(
        f"numeric fingerprints differ ({listed(examples)}), so no one machine could regenerate this release: "
        "use Linux on x86-64 with AVX2, or pass --allow-mixed-numerics"
    )


def find_shard(build: Build, planned: PlannedShard) -> Receipt | PlannedShard:
    """The receipt of an intact shard that an earlier run stored, or else `planned` back."""
    for path in [""] if planned.published else planned.shard_manifests:
        with contextlib.suppress(DamageError):
            shard = planned.published or _recorded_shard(build, planned.place, path)
            manifest = read_shard_manifest(build.storage, shard)
            open_intact(build.storage, build.spec, shard)
            return Receipt(planned.place, shard, manifest.rejections)
    return planned


def _recorded_shard(build: Build, place: Place, path: str) -> Shard:
    text = build.storage.read_text(path)
    manifest = parse(ShardManifest, text, path)
    shard = Shard(**dict(manifest.shard), manifest_sha256=sha256(text))
    if (shard.manifest_path, manifest.spec, build.spec.place_of(shard)) != (path, build.spec.spec_digest(), place):
        raise DamageError(f"{path} does not describe a shard of this build")
    return shard


def make_shard(build: Build, planned: PlannedShard) -> Receipt:
    spec, published, indices = build.spec, planned.published, planned.place.indices
    # Checked for every shard, since a node can join after the build has begun. A repair is held to its hash instead.
    fingerprint = check_node(build._replace(fingerprint=None) if published else build, indices[0])
    from factory.build.warm_up import compile_modules
    from factory.prior.pipeline import generate_each

    recipe, _ = load_on_node(build.recipe, indices[0])
    if planned.place.number == 1:  # it starts at the same time as the first
        compile_modules(recipe)
    draws = generate_each(recipe, spec.seed, indices)
    encoded = encode_shard(spec, planned.place, draws, published.fingerprint if published else fingerprint)
    if published and encoded.receipt.shard != published:
        cause = f"the installed {spec.format} library encodes it differently"
        if encoded.receipt.shard.content != published.content:
            cause = (
                f"its episodes come out differently (numeric fingerprint {fingerprint}, was {published.fingerprint})"
            )
        raise FactoryError(
            f"cannot mend {build.storage.locate(published.path)} here, as {cause}: "
            "restore it from a copy, or use `factory rebuild` with a new folder"
        )
    return encoded.store(build.storage)
