"""The JSON documents of a release. Every size is bounded and every path is fixed by a pattern."""

import codecs
import hashlib
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from manifests.errors import DamageError, ReleaseError

FORMAT_VERSION = 2
MAX_EPISODES = 10**9  # an index has nine digits in a shard's name
MAX_SHARDS = 500_000
MAX_SHARD_EPISODES = 8192
MAX_SHARD_BYTES = 4 * 10**9  # within what an object store takes in one request
MAX_FILE_BYTES = 256 << 20  # the most that a reader takes from a file at once
GROWTH_DIVISOR = 256  # by default, a shard grows to hold this fraction of the episodes before it

Format = Literal["parquet", "zarr"]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Xxh128 = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Size = Annotated[int, Field(ge=0, le=MAX_FILE_BYTES)]
Offset = Annotated[int, Field(ge=0, le=2 * MAX_SHARD_BYTES)]  # with room, since a shard is cut by an estimate
ShardSize = Annotated[int, Field(ge=1, le=MAX_SHARD_EPISODES)]


class Document(BaseModel):
    model_config = ConfigDict(frozen=True)

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class Place(NamedTuple):
    """Which episodes a shard holds. The pieces of a shard that a version's end has cut share their number."""

    number: int
    first: int
    stop: int

    @property
    def indices(self) -> range:
        return range(self.first, self.stop)

    def data_path(self, digest: str, format: Format) -> str:
        # A name carries its file's hash, so writers that race write the same bytes or different names.
        number, first, last = self.number, self.first, self.stop - 1
        return f"data/{number // 1000:03d}/{number:06d}-{first:09d}-{last:09d}-{digest[:16]}.{format}"


class Generator(Document):
    """The code that made a release."""

    prior_version: int | str = Field(description="Rises whenever a change alters what a seed yields.")
    package_version: str
    source_digest: str = Field(description="SHA-256 over the generating source files.")
    libraries: dict[str, str]


class Spec(Document):
    """What every version of a release shares. It decides the content of every shard."""

    format_version: Literal[1, 2] = 2
    format: Format
    name: str
    seed: Count
    recipe: dict[str, Any] = Field(description="The resolved recipe.")
    generator: Generator
    ordered: bool = Field(description="Whether the episodes follow a curriculum, and so are meant to be read in order.")
    lacks: tuple[str, ...] = Field(description="The guarantees that this generator does not give.")
    block: ShardSize = Field(description="Consecutive episodes that share a shape.")
    shard_size: ShardSize = Field(description="Episodes in each of the first shards, unless `shard_bytes` is set.")
    group_size: ShardSize = Field(description="Episodes in the smallest unit that is read and checked.")
    shard_bytes: int | None = Field(None, ge=1, le=MAX_SHARD_BYTES, description="The build's `--shard-size`, if any.")

    @model_validator(mode="after")
    def _groups_fit(self) -> Self:
        if self.block % self.group_size or self.shard_size % self.group_size:
            raise ValueError("group_size must divide block and shard_size")
        return self

    def spec(self) -> "Spec":
        """The shared fields alone."""
        return Spec(**{name: getattr(self, name) for name in Spec.model_fields})

    def encode(self, indent: int | None = None) -> bytes:
        """Format 1 keeps to its own fields, since digests of this text are stored."""
        later_fields = {"shard_bytes", "code"} if self.format_version == 1 else None
        return self.model_dump_json(indent=indent, exclude=later_fields).encode()

    def spec_digest(self) -> str:
        return sha256(self.spec().encode())

    def place_of(self, shard: "ShardData") -> Place:
        number, *span, _ = shard.path.rpartition("/")[2].split("-")
        first = int(span[0]) if span else int(number) * self.shard_size  # format 1 has only a number
        return Place(int(number), first, first + shard.episodes)


class ShardData(Document):
    path: str = Field(pattern=r"^data/[0-9]{3}/[0-9]{6}(-[0-9]{9}-[0-9]{9})?-[0-9a-f]{16}\.(parquet|zarr)$")
    episodes: ShardSize
    bytes: Offset
    sha256: Sha256 = Field(description="Of the Parquet file, or of the Zarr files joined in order of name.")
    index_sha256: Sha256
    content: Xxh128 = Field(description="Digest of the episodes' digests: equal across formats.")
    fingerprint: str = Field(max_length=64, description="Digest of a fixed computation on the generating machine.")

    @property
    def index_path(self) -> str:
        return self._path_in("indexes", self.index_sha256)

    def _path_in(self, folder: str, digest: str) -> str:
        return f"{folder}{self.path.removeprefix('data').rpartition('-')[0]}-{digest[:16]}.json"


class Shard(ShardData):
    manifest_sha256: Sha256

    @property
    def manifest_path(self) -> str:
        return self._path_in("manifests", self.manifest_sha256)


class CodeFile(Document):
    path: str = Field(
        pattern=r"^code/[0-9a-f]{16}/(episode_factory-[0-9][0-9a-z.]*-py3-none-any\.whl|requirements\.txt|user\.zip)$"
    )
    sha256: Sha256


class Code(Document):
    """What a fresh environment needs to remake a version."""

    python: str = Field(pattern=r"^3\.[0-9]{1,2}$")
    wheel: CodeFile = Field(description="Episode Factory's source.")
    requirements: CodeFile = Field(description="The exact version of every library.")
    user_code: CodeFile | None = Field(description="The source of the plugins and the generator that the recipe names.")

    @property
    def files(self) -> list[CodeFile]:
        return [file for file in (self.wheel, self.requirements, self.user_code) if file]


class Manifest(Spec):
    """`manifest.json`: one finished version of a release."""

    version: Annotated[int, Field(ge=1)]
    episodes: Annotated[int, Field(ge=1)]
    content: Sha256 = Field(description="Digest of the episodes: equal across formats and shard sizes.")
    rejections: dict[str, Count] = Field(description="Draws that quality control rejected, by reason.")
    code: Code | None = None
    shards: list[Shard] = Field(max_length=MAX_SHARDS, fail_fast=True)

    @model_validator(mode="after")
    def _shards_add_up(self) -> Self:
        held = 0
        for shard in self.shards:
            place = self.place_of(shard)
            if place.first != held or not shard.path.endswith(f"-{shard.sha256[:16]}.{self.format}"):
                raise ValueError(f"the entry for {shard.path} does not describe the shard from episode {held:,} on")
            held = place.stop
        if held != self.episodes:
            raise ValueError(f"its shards hold {held:,} episodes, not {self.episodes:,}")
        return self

    @property
    def bytes(self) -> int:
        return sum(shard.bytes for shard in self.shards)


class EpisodeRecord(Document):
    index: Count
    seed: Count = Field(description="With the recipe and `index`, this regenerates the episode.")
    attempt: Count
    digest: Xxh128
    omega: dict[str, Any]


class ShardManifest(Document):
    """Written after a shard's data and index, which it commits."""

    format_version: Literal[1, 2] = 2
    spec: Sha256 = Field(description="Digest of the fields that every version of the release shares.")
    shard: ShardData
    rejections: dict[str, Count]
    episodes: list[EpisodeRecord] = Field(max_length=MAX_SHARD_EPISODES, fail_fast=True)


class Span(NamedTuple):
    file: Annotated[int, Field(ge=0, lt=16)]  # a position in the format's list of files
    start: Offset
    stop: Offset


class Group(NamedTuple):
    """Where a group's values start once its spans are joined. `missing` counts bits, and the others bytes."""

    checksum: Xxh128
    spans: Annotated[list[Span], Field(max_length=4)]
    x: Size
    y: Size
    missing: Count
    omega: Size


class Header(NamedTuple):
    rows: Size
    features: Size
    n_support: Size
    n_classes: Size
    attempt: Count
    column_types: Annotated[str, Field(pattern="^[0-4]*$")]  # one digit per feature
    imputation: Annotated[str, Field(pattern="^[0-5]*$")]


class ShardIndex(Document):
    """Lets a reader fetch and check one group of a shard without touching the others."""

    first: Count
    sizes: list[Offset] = Field(max_length=16, description="Of each file of the shard.")
    frame: list[Span] = Field(max_length=32, description="The bytes outside every group, such as a footer.")
    frame_checksums: list[Xxh128] = Field(max_length=32)
    mask_padding: int = Field(1, ge=1, le=64, description="Each episode's mask takes a multiple of this many bits.")
    groups: list[Group] = Field(max_length=MAX_SHARD_EPISODES, fail_fast=True)
    headers: list[Header] = Field(max_length=MAX_SHARD_EPISODES, fail_fast=True)


def sha256(*parts: bytes | memoryview) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


D = TypeVar("D", bound=Document)


def parse(model: type[D], text: bytes, where: str) -> D:
    try:
        return model.model_validate_json(text.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
    if first["loc"] == ("format_version",) and isinstance(first["input"], int) and first["input"] > FORMAT_VERSION:
        raise ReleaseError(f"{where} is in format {first['input']}, and this reader knows {FORMAT_VERSION}: upgrade it")
    field = ".".join(map(str, first["loc"]))
    raise DamageError(f"{where} is not valid: {field + ': ' if field else ''}{first['msg']}")
