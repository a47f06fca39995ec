"""What a build writes, and how it resumes, mends and grows."""

import json
import os
import pty
import sys

import pytest

from factory.build import build_release
from factory.errors import FactoryError
from factory.prior.pipeline import generate
from manifests import ReleaseError, open_release
from manifests.invariants import content_digest
from tests.release.helpers import (
    FACTORY,
    SETTINGS,
    TINY,
    N,
    committed,
    factory,
    refusal,
    snapshot,
    started,
    tiny_recipe,
    unfinish,
)
from tests.support import assert_same_episode
from tests.support.damage import damage_shard


def test_a_release_holds_what_the_generator_yields(reference):
    release, recipe = open_release(reference), tiny_recipe()
    records = [record for path in committed(reference) for record in json.loads(path.read_text())["episodes"]]
    assert [(record["index"], record["seed"], record["digest"], record["omega"]) for record in records] == [
        (index, 0, content_digest(episode), episode.omega) for index, episode in enumerate(release)
    ]
    assert len({record["digest"] for record in records}) == N
    assert sum(release.manifest.rejections.values()) == sum(record["attempt"] for record in records)
    assert release.manifest.recipe == recipe.model_dump(mode="json")
    for index in (0, 255, 256, N - 1):
        assert_same_episode(release[index], generate(recipe, 0, index)[0])


def test_any_worker_count_writes_the_same_bytes(reference, tmp_path):
    result = factory("build", *TINY, "--n", N, "--out", tmp_path, "--workers", 2)
    assert snapshot(tmp_path) == snapshot(reference)
    assert result.stdout.startswith("Built 600 episodes in ") and "Rejected" in result.stdout
    assert "Generating: 600/600 episodes" in result.stderr and "\x1b" not in result.stderr


def test_an_unguarded_script_that_imported_torch_builds_a_prefix(reference, tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys, torch\nfrom factory.build import build_release\nfrom factory.recipes import load_recipe\n"
        f"print(build_release(load_recipe('g2b', {SETTINGS}), 40, 'out', format='zarr').generated)\n"
        "print('pyarrow.parquet' in sys.modules, 'ray' in sys.modules)"
    )
    with started("script.py", command=[sys.executable], cwd=tmp_path) as process:
        assert process.communicate() == ("40\nFalse False\n", "")
    for short, long in zip(open_release(tmp_path / "out"), open_release(reference)[:40], strict=True):
        assert_same_episode(short, long)


def test_a_finished_build_is_checked_and_left_untouched(built):
    before = {path: path.stat().st_mtime_ns for path in built.rglob("*")}
    terminal, screen = pty.openpty()
    command = ["sh", "-c", f'exec "$@" 2>{os.ttyname(screen)}', "sh", FACTORY]
    with started(
        "build", *TINY, "--n", N, "--out", built, command=command, env=os.environ | {"TERM": "xterm"}
    ) as process:
        assert process.communicate()[0].startswith("Nothing to generate")
    assert "━" in os.read(terminal, 1 << 16).decode(errors="replace")
    assert {path: path.stat().st_mtime_ns for path in built.rglob("*")} == before


def test_a_rerun_builds_only_what_is_missing_or_torn(built, reference):
    unfinish(built)
    with pytest.raises(ReleaseError, match="unfinished"):
        open_release(built)
    _, torn, absent = committed(built)
    torn.write_bytes(torn.read_bytes()[:100])
    absent.unlink()
    assert build_release(tiny_recipe(), N, built, workers=1).generated == N - 256
    assert snapshot(built) == snapshot(reference)


def test_a_rerun_mends_a_finished_release(built, reference):
    damage_shard(built, "flip", 2)
    (built / "README.md").unlink()
    (built / "manifest.json").write_text('{"form')
    assert build_release(tiny_recipe(), N, built, workers=1).generated == N - 512
    assert snapshot(built) == snapshot(reference)


@pytest.mark.parametrize("lost", ["versions/*", "specs/*", "manifest.json", "code/*/*.whl"])
def test_a_rerun_restores_a_lost_record(built, reference, lost):
    next(built.glob(lost)).unlink()
    assert build_release(tiny_recipe(), N, built, workers=1).generated == 0
    assert snapshot(built) == snapshot(reference)


def test_manifests_that_disagree_are_not_overwritten(built):
    path = next(built.glob("versions/*"))
    path.write_text(path.read_text().replace('"ordered": false', '"ordered": true'))
    before = snapshot(built)
    assert "should be the same" in refusal("build", *TINY, "--n", N, "--out", built)
    assert snapshot(built) == before


def test_a_larger_n_adds_a_version_and_changes_nothing_else(built):
    before = snapshot(built)
    summary = build_release(tiny_recipe(), 700, built, workers=1)
    assert (summary.generated, summary.manifest.version) == (700 - N, 2)
    after = snapshot(built)
    assert {name for name in before if before[name] != after[name]} == {"manifest.json", "README.md"}
    first, second = open_release(built, version=1), open_release(built)
    assert (len(first), len(second)) == (N, 700)
    assert list(map(content_digest, first)) == list(map(content_digest, second[:N]))

    again = build_release(tiny_recipe(), N, built, workers=1)
    assert (again.generated, len(open_release(again.uri)), snapshot(built)) == (0, N, after)


@pytest.mark.usefixtures("elsewhere")
def test_other_arithmetic_joins_a_release_only_if_allowed(built):
    before = snapshot(built)
    assert "numeric fingerprints differ" in refusal("build", *TINY, "--n", N + 1, "--out", built)
    assert snapshot(built) == before
    summary = build_release(tiny_recipe(), N + 1, built, workers=1, allow_mixed_numerics=True)
    assert len({shard.fingerprint for shard in summary.manifest.shards}) == 2

    damage_shard(built, "delete", 0)
    before = snapshot(built)
    with pytest.raises(FactoryError, match=r"cannot mend .*000000-.*numeric fingerprint"):
        build_release(tiny_recipe(), N + 1, built, workers=1)
    assert snapshot(built) == before


def test_a_recipe_that_cannot_be_met_leaves_the_folder_free(tmp_path):
    impossible = ["--rows", 20, "--support", 0.25, "--classes", 2, "--set", "quality.max_majority=0.5"]
    assert "cannot be met" in refusal("build", "--n", 8, "--out", tmp_path, *impossible)
    assert snapshot(tmp_path) == {}


def test_inspect_describes_a_release_and_an_episode(reference):
    release = open_release(reference)
    assert "600 in 3 parquet shards" in factory("inspect", reference).stdout
    assert json.loads(factory("inspect", reference, "--json").stdout) == json.loads(
        (reference / "manifest.json").read_text()
    )
    assert json.loads(factory("inspect", reference, "--episode", 7, "--json").stdout)["omega"] == release[7].omega
    assert f"{len(release[7].y)} rows" in factory("inspect", reference, "--episode", 7).stdout
    assert "episodes 0 to 599" in refusal("inspect", reference, "--episode", N)
