"""Manifests are bounded and published, versions stay open, and the card loads."""

import json
import tracemalloc
from pathlib import Path

import jsonschema
import pytest
import yaml

from manifests import ReleaseError, open_release
from manifests.invariants import content_digest
from manifests.schema import MAX_FILE_BYTES, sha256
from manifests.versions import manifest_text
from tests.release.helpers import FORMATS, edit_manifests, factory
from tests.support import write_release
from tests.support.schemas import FOLDER, MODELS

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(
    "path", ["../x.parquet", "/etc/passwd", "data/000/../../../x.parquet", "s3://other/x.parquet", "data/000/x.parquet"]
)
def test_a_manifest_cannot_point_outside_its_release(tmp_path, path):
    edit_manifests(write_release(tmp_path, 8), lambda manifest: manifest["shards"][0].update(path=path))
    with pytest.raises(ReleaseError, match=r"manifest.json is not valid: shards.0.path"):
        open_release(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest.update(episodes=10**15),
        lambda manifest: manifest.update(shard_size=10**9),
        lambda manifest: manifest.update(group_size=0),
        lambda manifest: manifest.update(group_size=3),
        lambda manifest: manifest["shards"][0].update(bytes=10**12),
        lambda manifest: manifest["shards"].reverse(),
        lambda manifest: manifest["shards"].pop(),
        lambda manifest: manifest.clear(),
    ],
)
def test_a_manifest_that_does_not_add_up_is_refused(tmp_path, change):
    edit_manifests(write_release(tmp_path, 32), change)
    with pytest.raises(ReleaseError, match=r"manifest.json is not valid"):
        open_release(tmp_path)


@pytest.mark.parametrize(
    ("table", "field", "value"),
    [
        ("headers", 0, 200_000_000),
        ("groups", 1, [[0, 0, 200_000_000]]),
        ("groups", 1, [[7, 0, 1]]),
        ("groups", 4, 2**62),
    ],
)
def test_an_index_cannot_make_a_reader_allocate(tmp_path, table, field, value):
    write_release(tmp_path, 4)
    index = json.loads(next(tmp_path.glob("indexes/*/*")).read_text())
    index[table][0][field] = value
    text = json.dumps(index).encode()
    next(tmp_path.glob("indexes/*/*")).with_name(f"000000-000000000-000000003-{sha256(text)[:16]}.json").write_bytes(
        text
    )
    edit_manifests(tmp_path, lambda manifest: manifest["shards"][0].update(index_sha256=sha256(text)))
    tracemalloc.start()
    with pytest.raises(ReleaseError, match="its index"):
        open_release(tmp_path)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_an_oversized_manifest_is_not_read(tmp_path):
    with (tmp_path / "manifest.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ReleaseError, match="past the limit"):
        open_release(tmp_path)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    edit_manifests(write_release(tmp_path, 8), lambda manifest: manifest.update(format_version=3, shards=None))
    with pytest.raises(ReleaseError, match=r"format 3.*upgrade"):
        open_release(tmp_path)


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("nowhere", "has no manifest.json"),
        ("~no-such-user/x", "/~no-such-user/x is not a release"),
        ("file", "is a file, not a folder"),
        ("ftp://bucket/x", "not supported"),
        (Path("s3://bucket/x"), "a Path drops a slash"),
        ("", "is empty"),
    ],
)
def test_what_is_not_a_release_is_named(tmp_path, monkeypatch, location, cause):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    with pytest.raises(ReleaseError, match=cause):
        open_release(location)


@pytest.mark.parametrize("name", ["versions", "a b%20é", "first.json"])
def test_every_way_to_name_a_folder(tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = write_release(tmp_path / name, 8)
    for location in (folder, f"~/{name}", folder.as_uri(), folder / "manifest.json", folder / "versions/0001-8.json"):
        assert open_release(location).uri == str(folder)


def test_every_way_to_name_a_version(tmp_path, monkeypatch):
    for n in (20, 40):
        folder = write_release(tmp_path / "a b#1?", n)
    monkeypatch.chdir(folder)
    newest = [".", folder, f"{folder}/", folder / "manifest.json", "manifest.json", "versions/0002-40.json"]
    assert {len(open_release(location)) for location in newest} == {40}
    for first in (open_release(folder, version=1), open_release(folder / "versions/0001-20.json")):
        assert [episode.index for episode in first] == list(range(20))
    monkeypatch.chdir("versions")
    assert open_release("0001-20.json")[19].index == 19
    with pytest.raises(ReleaseError, match=r"no version 3: it has \[1, 2\]"):
        open_release(folder, version=3)


@pytest.mark.parametrize("name", MODELS)
def test_published_schemas_describe_real_files(reference, name):
    schema = json.loads((FOLDER / f"{name}.schema.json").read_text())
    pattern = {"manifest": "manifest.json", "shard-manifest": "manifests/*/*", "shard-index": "indexes/*/*"}[name]
    document = json.loads(next(reference.glob(pattern)).read_text())
    jsonschema.validate(document, schema)
    assert schema["properties"].keys() == document.keys() == MODELS[name].model_fields.keys()
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(dict.fromkeys(document, -1), schema)


@pytest.mark.parametrize("format", FORMATS)
def test_datasets_loads_each_episode_of_the_newest_version_once(tmp_path, format):
    import datasets

    for n in (20, 40):
        write_release(tmp_path / "r", n, format=format)
    rows = datasets.load_dataset(str(tmp_path / "r"), split="train", cache_dir=str(tmp_path / "cache"))
    assert list(rows["index"]) == list(range(40))
    assert "factory rebuild" in (tmp_path / "r/README.md").read_text()


@pytest.mark.parametrize("format", FORMATS)
def test_datasets_loads_real_episodes(tmp_path, format):
    import datasets

    folder = FIXTURES / f"format-1-{format}"
    rows = datasets.load_dataset(str(folder), split="train", cache_dir=str(tmp_path))
    omegas = [json.loads(omega) if format == "parquet" else omega for omega in rows["omega"]]
    assert [omega["scm"]["family"] for omega in omegas] == [e.omega["scm"]["family"] for e in open_release(folder)]


def test_a_recipe_name_stays_text_in_the_card(tmp_path):
    write_release(tmp_path, 8, name='x"\nlicense: mit\n---\n<script>')
    _, header, body = (tmp_path / "README.md").read_text().split("---\n")
    assert "license" not in yaml.safe_load(header) and "<script>" not in body


def test_an_edited_card_is_never_lost(tmp_path):
    card = write_release(tmp_path, 8) / "README.md"
    write_release(tmp_path, 16)
    assert not list(tmp_path.glob("README.edited*"))
    card.write_text(edited := card.read_text() + "Licence: ours\n")
    write_release(tmp_path, 16)
    assert card.read_text() == edited
    write_release(tmp_path, 24)
    assert [path.read_text() for path in tmp_path.glob("README.edited*")] == [edited]


@pytest.mark.parametrize("format", FORMATS)
def test_format_1_still_opens(format):
    folder = FIXTURES / f"format-1-{format}"
    assert factory("verify", folder).exit_code == 0
    expected = json.loads((FIXTURES / "format-1.json").read_text())
    for episode, facts in zip(open_release(folder), expected, strict=True):
        assert [*episode.x.shape, episode.n_classes, episode.x[-1, -1], episode.y[-1], episode.missing.sum()] == facts


def test_every_version_of_a_grown_release_opens_in_each_format():
    digests = []
    for folder in (FIXTURES / "format-1-grown", FIXTURES / "format-2-grown"):
        first, second = (open_release(folder, version) for version in (1, 2))
        assert [episode.index for episode in (*first, *second)] == [*range(5), *range(10)]
        assert manifest_text(second.manifest) == (folder / "manifest.json").read_bytes()
        assert factory("verify", folder, "--workers", 1).exit_code == 0
        digests.append(list(map(content_digest, second)))
    assert digests[0] == digests[1]
