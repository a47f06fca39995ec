import itertools
import sys
import textwrap

import pytest

HEADER = """
import random
import numpy as np
from factory.prior import *
"""
_numbers = itertools.count()


class Lab:
    """A folder with a user's module in it, under a name that no other test imports."""

    def __init__(self, folder):
        self.folder, self.name = folder, f"lab{next(_numbers)}"
        self.source = folder / f"{self.name}.py"

    def write(self, code):
        self.source.write_text(HEADER + textwrap.dedent(code))
        return self

    def recipe(self, text):
        path = self.folder / "mine.toml"
        shape = 'shape = { rows = 60, features = 6, classes = "2:3", block = 4 }\n'
        path.write_text(shape + textwrap.dedent(text).replace("LAB", self.name))
        return path

    def plugin(self, text=""):
        return self.recipe(f'plugins = ["LAB"]\n{textwrap.dedent(text)}')

    def generator(self, text=""):
        return self.recipe(f'generator = "LAB:make"\n{textwrap.dedent(text)}')


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "lab").mkdir()
    return Lab(tmp_path / "lab")
