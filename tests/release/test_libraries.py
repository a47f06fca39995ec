"""How a release records the libraries that decide its episodes."""

import sys

import pytest

from factory.build.provenance import generator_identity
from factory.recipes import load_recipe


@pytest.mark.parametrize(
    "installed", [{"xgboost": "9.1"}, {"xgboost-cpu": "9.1"}, {"xgboost": "9.0", "xgboost-cpu": "9.1"}]
)
def test_xgboost_is_recorded_as_the_version_that_runs_whichever_build_installed_it(tmp_path, monkeypatch, installed):
    (tmp_path / "xgboost").mkdir()
    (tmp_path / "xgboost/__init__.py").touch()
    for name, version in installed.items():
        record = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (tmp_path / "xgboost/VERSION").write_text(f"{version}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "xgboost", raising=False)
    libraries = generator_identity(load_recipe("tabicl-v1")).libraries
    assert {name: version for name, version in libraries.items() if "xgboost" in name} == {"xgboost": "9.1"}
