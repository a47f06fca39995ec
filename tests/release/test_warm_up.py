from factory.build.warm_up import compile_modules
from factory.prior.realism.missingness import Missingness
from factory.prior.scm.model import Model
from factory.recipes import load_recipe


def test_the_warm_up_runs_the_modules_on_tiny_tables_and_no_family(monkeypatch):
    shapes = set()
    monkeypatch.setattr(Missingness, "apply", lambda _, table, draws: shapes.add(table.x.shape))
    monkeypatch.delattr(Model, "__init__")
    settings = ["shape.rows=60000", "shape.task=regression", "quality.reject_unlearnable=true"]
    compile_modules(load_recipe("g2b", settings))
    assert shapes == {(12, 64)}
