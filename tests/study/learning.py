"""Tiny learners, releases and tables for the tests of training and scoring."""

import numpy as np
import pandas as pd
from click.testing import CliRunner

from factory.cli import main
from factory.study.learners.runtime import prepare
from factory.study.presets import PRESETS, EvaluationProtocol, with_changes
from factory.study.tables import RealTable
from factory.study.training.data import first_episodes
from factory.study.training.train import train
from manifests import open_release

TINY = {"layers": 2, "width": 16, "heads": 2, "hidden": 16}
TINY_OPTIONS = [f"--{name}={value}" for name, value in TINY.items()]
PROTOCOL = EvaluationProtocol(context=40, queries=60, cuts=2)


def train_tiny(release, path, preset="quick", n=None, hooks=None, **changes):
    training = with_changes(PRESETS[preset].training, **TINY | changes)
    return train([first_episodes(open_release(release), n)], training, PROTOCOL, path, prepare("cpu"), **hooks or {})


def table(name="table", n_classes=3, rows=300, features=3, seed=0):
    """Its first column decides the target, which `n_classes=0` makes a quantity."""
    x = np.random.default_rng(seed).standard_normal((rows, features), dtype=np.float32)
    y = x[:, 0].argsort().argsort() * n_classes // rows if n_classes else 1000 + 50 * x[:, 0]
    return RealTable(name, x, y, n_classes, np.zeros(features, bool))


def write_tables(folder, *tables):
    folder.mkdir(exist_ok=True)
    for one in tables:
        pd.DataFrame(one.x).add_prefix("x").assign(target=one.y).to_parquet(folder / f"{one.name}.parquet")
    return folder


def invoke(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def factory(*arguments):
    """What the command prints."""
    return invoke(*arguments).stdout


def refusal(*arguments):
    """The one line with which the command fails."""
    [line] = notices(invoke(*arguments, exit_code=1))
    return line


def notices(result):
    """The lines on standard error, without the one that each real table gets."""
    return [line for line in result.stderr.splitlines() if not line.startswith("Read ")]
