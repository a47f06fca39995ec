import runpy
import sys
from pathlib import Path

import pytest

from tests.support import write_release

EXAMPLE = Path(__file__).parents[2] / "examples" / "train.py"


@pytest.mark.parametrize(("name", "cause"), [("absent", "not a release"), ("quantities", "needs a classification")])
def test_the_example_refuses_a_wrong_release_in_one_line(tmp_path, monkeypatch, name, cause):
    write_release(tmp_path / "quantities", 8, n_classes=0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["train.py", name])
    with pytest.raises(SystemExit, match=f"^Error: .*{cause}.*$"):
        runpy.run_path(str(EXAMPLE), run_name="__main__")
