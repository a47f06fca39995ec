"""Plans, releases and episodes as text."""

import json
import math
from collections import Counter
from typing import Any

import numpy as np

from factory.build.code.bundle import Bundle
from factory.build.driver import Summary
from factory.build.plan import Plan
from factory.build.timing import LIMIT_SECONDS, Cost
from factory.pinning import CLOSE_NOT_EQUAL, UNPINNED
from factory.words import count, duration, size
from manifests import Episode, Release
from manifests.invariants import content_digest
from manifests.schema import Manifest, Place, Spec

RAMP_SHARE = 0.15  # of a release, as with the default horizon and --n


def describe_plan(plan: Plan, shards: list[Place], time: str) -> str:
    """`shards` are those left to make."""
    needed, free, stored = plan.estimate_bytes(shards), plan.storage.free_bytes(), len(plan.shards) - len(shards)
    left = f", of which {size(needed)} is left to write" if stored and shards else ""
    room = "" if free is None else f" ({'only ' * (needed > free)}{size(free)} free)"
    return _table(
        {
            "Output": plan.storage.locate(),
            **_spec_rows(plan.spec, [len(place.indices) for place in plan.shards]),
            "Size": f"about {size(plan.estimate_bytes() if stored else needed)}{left}{room}",
            "Time": time,
            "Found": stored and f"{count(stored, 'shard')}, to be checked and reused",
            "Warning": curriculum_warning(plan),
        }
    )


def describe_time(cost: Cost | None, workers: int, cores: int) -> str:
    if cost is None:
        return f"unknown: not one episode was ready after {duration(LIMIT_SECONDS)}"
    return (
        f"about {duration(cost.seconds_with(workers, cores))} with {count(workers, 'worker')} "
        f"({duration(cost.cpu_seconds)} of CPU time), from a sample of {count(cost.sampled, 'episode')}"
    )


def curriculum_warning(plan: Plan) -> str:
    """Why the recipe's curriculum does not suit a release of this length. It is empty if all is well."""
    curriculum, episodes = plan.recipe.curriculum, plan.episodes
    if curriculum is None or curriculum.horizon <= episodes <= 100 * curriculum.horizon:
        return ""
    horizon, mend = curriculum.horizon, f"--set curriculum.horizon={max(1, round(RAMP_SHARE * episodes))}"
    if horizon > episodes:
        return f"the curriculum would not reach its horizon of {horizon:,} in {count(episodes, 'episode')}: add {mend}"
    return f"the curriculum would pass its horizon of {horizon:,} in the first hundredth of the release: add {mend}"


def describe_summary(summary: Summary) -> str:
    manifest, made, took = summary.manifest, summary.generated, duration(summary.seconds)
    headline = f"Built {count(made, 'episode')} in {took} ({made / summary.seconds:,.0f}/s)"
    if made < manifest.episodes:
        headline += f", and reused {manifest.episodes - made:,}"
    if not made:
        headline = f"Nothing to generate: all {count(manifest.episodes, 'episode')} are there and intact"
    rows = _manifest_rows(summary.uri, manifest)
    if code := summary.code:
        rows |= {"Your code": _user_code(code), "Not stored": "; ".join(code.withheld_from_wheel)}
    return f"{headline}.\n{_table(rows)}"


def _user_code(code: Bundle) -> str:
    if code.withheld_because:
        return f"left out of the release, since {code.withheld_because}"
    return f"stored in the release: {', '.join(code.user_files)}" if code.user_files else ""


def describe_release(release: Release, incomplete: str = "") -> str:
    manifest = release.manifest
    generator = manifest.generator
    return _table(
        {
            **_manifest_rows(release.uri, manifest),
            "Generator": f"prior version {generator.prior_version}, episode-factory {generator.package_version}, "
            f"source {generator.source_digest[:12]}",
            "Libraries": ", ".join(f"{name} {version}" for name, version in generator.libraries.items()),
            "Content": manifest.content,
            "Not here": incomplete,
        }
    )


def episode_facts(episode: Episode) -> dict[str, Any]:
    return {
        "index": episode.index,
        "n_rows": episode.x.shape[0],
        "n_features": episode.x.shape[1],
        "n_support": episode.n_support,
        "n_classes": episode.n_classes,
        "missing_share": float(episode.missing.mean()),
        "column_types": episode.column_types,
        "imputation": episode.imputation,
        "attempt": episode.attempt,
        "digest": content_digest(episode),
        "omega": episode.omega,
    }


def describe_episode(episode: Episode) -> str:
    rows, features = episode.x.shape
    omega: dict[str, Any] = {}
    for key, value in episode.omega.items():
        nested = isinstance(value, dict) and value and all(isinstance(part, dict) for part in value.values())
        omega |= {f"{key}.{name}": part for name, part in value.items()} if nested else {key: value}
    return _table(
        {
            "Episode": f"{episode.index:,}, accepted on attempt {episode.attempt + 1}",
            "Table": f"{rows:,} rows ({episode.n_support:,} support) by {count(features, 'feature')}",
            "Task": f"{episode.n_classes} classes" if episode.n_classes else "regression",
            "Columns": _tally(Counter(episode.column_types)),
            "Missing": f"{episode.missing.mean():.1%} of cells; imputation: {_tally(Counter(episode.imputation))}",
            "Digest": content_digest(episode),
            **{f"ω {key}": json.dumps(value, ensure_ascii=False) for key, value in omega.items()},
        }
    )


def _spec_rows(spec: Spec, shard_sizes: list[int]) -> dict[str, Any]:
    shards = count(len(shard_sizes), f"{spec.format} shard")
    return {
        "Recipe": f"{spec.name}, seed {spec.seed}" + ", a curriculum" * spec.ordered,
        "Episodes": f"{sum(shard_sizes):,} in {shards} of up to {max(shard_sizes):,}",
        "Shapes": _shapes(spec.recipe.get("shape", {}), spec.block),
        "Lacks": " ".join(spec.lacks),
    }


def _shapes(shape: dict[str, Any], block: int) -> str:
    ranges = {key: f"{'–'.join(map(str, np.unique(shape[key])))} {key}" for key in ("rows", "features") if key in shape}
    if shape.get("log_rows"):
        ranges["rows"] += " (log-uniform)"
    caps = [(rows, cap) for rows, cap in shape.get("feature_caps", ()) if rows < shape["rows"][1]]
    if caps and caps[-1][1] < shape["features"][1]:
        ranges["features"] += f" (at most {caps[-1][1]} past {caps[-1][0]} rows)"
    row_block = f"row blocks of {math.lcm(block, shape['row_block'])}" if "row_block" in shape else None
    return ", ".join(filter(None, [shape.get("task"), *ranges.values(), f"blocks of {block}", row_block]))


def _manifest_rows(uri: str, manifest: Manifest) -> dict[str, Any]:
    rejections = Counter(manifest.rejections)
    share = rejections.total() / (rejections.total() + manifest.episodes)
    return {
        "Release": f"{uri} (version {manifest.version})",
        **_spec_rows(manifest, [shard.episodes for shard in manifest.shards]),
        "Size": size(manifest.bytes),
        "Rejected": f"{share:.1%} of draws" + (f" ({_tally(rejections)})" if rejections else ""),
        "Numerics": _numerics(manifest),
    }


def _numerics(manifest: Manifest) -> str:
    fingerprints = sorted({shard.fingerprint for shard in manifest.shards})
    unpinned = any(fingerprint.startswith(UNPINNED) for fingerprint in fingerprints)
    return ", ".join(fingerprints) + f" ({CLOSE_NOT_EQUAL})" * unpinned


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {number:,}" for name, number in counts.most_common())


def _table(rows: dict[str, Any]) -> str:
    width = max(map(len, rows))
    return "\n".join(f"{label:<{width}}  {value}" for label, value in rows.items() if value)
