"""scikit-learn's real OpenML client, with its one network call answered from memory."""

import hashlib
import io
import json
from urllib.error import URLError

import numpy as np
import pytest
from sklearn.datasets import _openml

from factory.errors import FactoryError
from factory.study.tables import load_tables

ARFF = b"@relation r\n@attribute a numeric\n@attribute b {u,v}\n@attribute class {10,30,20}\n@data\n"
ARFF += b"1.5,v,30\n?,u,10\n2.5,u,20\n" * 4


class Reply(io.BytesIO):
    def info(self):
        return {}


def answer(request):
    url = request.full_url
    if url.endswith(".arff"):
        return Reply(ARFF)
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    features = [
        {"index": str(i), "name": name, "data_type": kind, "is_target": str(name == "class").lower(), **flags}
        for i, (name, kind) in enumerate([("a", "numeric"), ("b", "nominal"), ("class", "nominal")])
    ]
    description = {"name": "demo", "status": "active", "format": "ARFF", "description": ""}
    description |= {"url": "https://openml.invalid/demo.arff", "md5_checksum": hashlib.md5(ARFF).hexdigest()}
    document = {
        "data_set_description": description,
        "data_features": {"feature": features},
        "data_qualities": {"quality": [{"name": "NumberOfInstances", "value": "12"}]},
    }
    return Reply(json.dumps(document).encode())


def refuse(request):
    raise URLError("no route")


@pytest.fixture(autouse=True)
def openml(monkeypatch, tmp_path):
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr(_openml, "urlopen", answer)


def test_a_table_keeps_its_declared_types_and_is_cached(monkeypatch):
    load_tables("openml:7")
    monkeypatch.setattr(_openml, "urlopen", refuse)
    (table,) = load_tables("openml:7")
    np.testing.assert_array_equal(table.x[:3], [[1.5, 1], [np.nan, 0], [2.5, 0]])
    assert (table.y[:3].tolist(), table.n_classes, table.categorical.tolist()) == ([2, 0, 1], 3, [False, True])


def test_a_suite_is_its_ids():
    assert [table.name for table in load_tables("openml:alignment")] == ["demo-151", "demo-37", "demo-40701"]
    with pytest.raises(FactoryError, match="did you mean 'cc18'"):
        load_tables("openml:cc-18")


def test_no_network_is_one_line(monkeypatch, recwarn):
    monkeypatch.setattr(_openml, "urlopen", refuse)
    monkeypatch.setattr(_openml.time, "sleep", lambda _: None)
    with pytest.raises(FactoryError, match=r"cannot use openml:7: .*no route"):
        load_tables("openml:7")
    assert not [warning for warning in recwarn if "network" in str(warning.message)]
