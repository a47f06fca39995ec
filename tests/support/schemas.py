"""Writes the published JSON Schemas: `python -m tests.support.schemas`."""

import json
from pathlib import Path

from manifests.schema import Manifest, ShardIndex, ShardManifest

FOLDER = Path(__file__).parents[2] / "docs" / "schemas"
MODELS = {"manifest": Manifest, "shard-manifest": ShardManifest, "shard-index": ShardIndex}

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, model in MODELS.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
        (FOLDER / f"{name}.schema.json").write_text(json.dumps(schema, indent=2) + "\n")
