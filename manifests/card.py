"""The README of a release: a dataset card that the Hugging Face `datasets` library loads."""

import json
import re

from manifests.schema import Manifest, sha256

_USAGE = {
    "parquet": """\
One row is one episode. `x` is flat, in row-major order, with shape `[n_rows, n_features]`.
Bit `i % 32` of `missing_bits[i // 32]` is set where `x[i]` was imputed.
The first `n_support` rows are the labelled context, and the rest are queries.
`y` holds class numbers, or regression targets where `n_classes` is 0.""",
    "zarr": """\
The tables are in Zarr groups under `data/`, which `datasets` cannot read.
It loads their catalogue instead: one row per episode, with its index, seed, digest and ω.""",
}
_STORED_CODE = """\
`code/` holds the source and the exact requirements that made it. If you trust them, add `--stored-code --trust-code`
to `factory rebuild`, which then runs them in a fresh environment.

"""


def dataset_card(manifest: Manifest) -> bytes:
    text = _text(manifest).encode()
    return text + _hash_comment(text)


def is_edited(card: bytes) -> bool:
    card = card.replace(b"\r\n", b"\n")  # Git's line ends are no edit
    text = card.rpartition(b"\n<!-- ")[0]
    return card != text + _hash_comment(text)


def _hash_comment(text: bytes) -> bytes:
    """The card's last line, by which a later build can tell whether the text was edited."""
    return f"\n<!-- {sha256(text)[:16]} -->\n".encode()


def _patterns(paths: list[str]) -> list[str]:
    """A few globs that match these paths, in order, and none of the later shards that a build may be adding."""
    last = paths[-1]
    patterns: dict[str, None] = {}
    for path in paths[:-1]:
        prefix = path[: 1 + next(at for at, letter in enumerate(path) if letter != last[at])]
        patterns[f"{prefix}*{'/*' if prefix.count('/') == 1 else ''}.{path.rpartition('.')[2]}"] = None
    return [*patterns, last]


def _text(manifest: Manifest) -> str:
    name = re.sub(r"[^\w.-]+", "-", manifest.name)  # a recipe's name is the user's text
    if manifest.format == "parquet":
        options, paths = "", [shard.path for shard in manifest.shards]
    else:
        options, paths = "  field: episodes\n", [shard.manifest_path for shard in manifest.shards]
    files = "\n".join(f"    - {pattern}" for pattern in _patterns(paths))
    limits = "".join(f"- {sentence}\n" for sentence in manifest.lacks)
    return f"""\
---
pretty_name: {json.dumps(f"{name} episodes, seed {manifest.seed}", ensure_ascii=False)}
tags: [tabular, synthetic, in-context-learning]
task_categories: [tabular-classification, tabular-regression]
configs:
- config_name: default
{options}  data_files:
  - split: train
    path:
{files}
---

# `{name}`, seed {manifest.seed}, version {manifest.version}

{manifest.episodes:,} synthetic in-context learning episodes for pretraining tabular models, made by Episode Factory
{manifest.generator.package_version} with prior version {manifest.generator.prior_version}.
`manifest.json` holds the recipe and the hash of every shard.

{_USAGE[manifest.format]}

```python
from datasets import load_dataset
from manifests import open_release

rows = load_dataset("path/to/this/folder", split="train")
episode = open_release("path/to/this/folder")[0]
```

## Check it or remake it

```
factory verify path/to/this/folder
factory rebuild path/to/this/folder/manifest.json --out remade
```

{_STORED_CODE if manifest.code else ""}Content digest: `{manifest.content}`
""" + (f"\n## Limits of this generator\n\n{limits}" if limits else "")
