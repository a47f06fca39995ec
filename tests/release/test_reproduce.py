"""Regenerating and rebuilding prove a release, and say exactly why when they cannot."""

import dataclasses
import json
import shutil

import pytest

from factory.build.regenerate import likeness
from manifests import open_release
from tests.release.helpers import TINY, N, edit_manifests, factory, refusal, snapshot
from tests.support import make_episode


def forge(folder, change):
    """Edit a release's account of itself, and leave no record of the original."""
    edit_manifests(folder, change)
    shutil.rmtree(folder / "specs")


def test_verify_notices_a_seed_that_was_changed_in_every_manifest(built):
    edit_manifests(built, lambda manifest: manifest.update(seed=1))
    result = factory("verify", built, "--workers", 1)
    assert result.exit_code == 1 and "changed since the build: its seed is 1, not 0" in result.stdout


def test_verify_regenerates_a_sample(reference):
    result = factory("verify", reference, "--regenerate", 20, "--workers", 1)
    assert (
        result.exit_code == 0 and "20 equal, 0 close, 0 different" in result.stdout and "although" not in result.stdout
    )


def test_episodes_that_their_seed_does_not_yield_are_a_problem(built):
    forge(built, lambda manifest: manifest.update(seed=1))
    result = factory("verify", built, "--regenerate", 3, "--workers", 1)
    assert result.exit_code == 1 and result.stdout.count("its seed yields another") == 3


def test_another_generator_is_neither_a_match_nor_damage(built):
    def change(manifest):
        manifest["seed"], manifest["generator"]["libraries"]["numpy"] = 1, "1.0"

    forge(built, change)
    result = factory("verify", built, "--regenerate", 3, "--workers", 1)
    assert result.exit_code == 3 and "0 equal" in result.stdout and "intact" not in result.output
    assert 'the generator differs (the release\'s libraries.numpy is "1.0"' in result.stderr


@pytest.mark.usefixtures("elsewhere")
def test_other_arithmetic_is_neither_a_match_nor_damage(reference, tmp_path):
    result = factory("verify", reference, "--regenerate", 30, "--workers", 1)
    assert result.exit_code == 3 and "Not proven: " in result.stderr and "fingerprint differs" in result.stderr
    assert "30 equal" not in result.stdout and "the generator differs" not in result.output
    line = refusal("rebuild", reference / "manifest.json", "--out", tmp_path, "--workers", 1)
    assert "not the same one" in line and "the numeric fingerprint differs" in line


def test_the_manifest_alone_remakes_every_byte(reference, tmp_path):
    shutil.copy(reference / "manifest.json", tmp_path / "kept.json")
    result = factory("rebuild", tmp_path / "kept.json", "--out", tmp_path / "out", "--workers", 1)
    assert result.stdout.endswith("Every content digest matches the manifest.\n")
    assert snapshot(tmp_path / "out") == snapshot(reference)


def test_a_rebuild_can_change_format_and_reports_a_generator_that_made_no_difference(built, tmp_path):
    forge(built, lambda manifest: manifest["generator"].update(source_digest="other"))
    result = factory("rebuild", built, "--out", tmp_path / "out", "--format", "zarr", "--workers", 1)
    assert "matches the manifest, although the generator differs (the release's source_digest" in result.stdout
    assert open_release(tmp_path / "out").manifest.format == "zarr"


def test_another_prior_version_is_refused_before_any_work(built, tmp_path):
    forge(built, lambda manifest: manifest["generator"].update(prior_version=0))
    assert "prior_version is 0" in refusal("rebuild", built, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_recipe_from_another_generator_is_reported_without_hiding_the_verdict(built):
    def change(manifest):
        manifest["recipe"]["later_key"], manifest["generator"]["source_digest"] = 1, "other"

    forge(built, change)
    result = factory("verify", built, "--regenerate", 3, "--workers", 1)
    assert result.exit_code == 3
    assert all(words in result.stderr for words in ("match their hashes", "nothing was regenerated", "later_key"))


def test_equal_episodes_are_proof_whichever_generator_made_them(built):
    forge(built, lambda manifest: manifest["generator"].update(source_digest="other"))
    result = factory("verify", built, "--regenerate", 3, "--workers", 1)
    assert result.exit_code == 0 and "They are equal although the generator differs" in result.stdout


def test_likeness():
    episode = make_episode(rows=200)
    others = episode, dataclasses.replace(episode, x=episode.x + 1e-5), dataclasses.replace(episode, y=episode.y[::-1])
    assert [likeness(episode, other) for other in (*others, make_episode())] == ["equal", "close", *["different"] * 2]


def test_a_rebuild_that_generated_nothing_claims_no_proof(built):
    result = factory("rebuild", built, "--out", built, "--workers", 1)
    assert result.exit_code == 3 and "choose an empty folder" in result.stderr


def test_a_shape_edited_in_the_manifest_is_shown_and_refused(built, tmp_path):
    edit_manifests(built, lambda manifest: manifest["recipe"]["shape"].update(rows=50, block=3))
    assert "50 rows, 3–5 features" in factory("inspect", built).stdout
    assert "has been edited" in refusal("rebuild", built, "--out", tmp_path / "out")


def test_a_manifest_that_an_editor_reformatted_still_verifies_and_grows(built):
    path = built / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True), "utf-8-sig", newline="\r\n")
    assert factory("verify", built, "--workers", 1).exit_code == 0
    assert "and reused 600" in factory("build", *TINY, "--n", N + 1, "--out", built, "--workers", 1).stdout
