"""Any model with scikit-learn's methods is scored on the learners' cuts."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier

from factory import evaluate
from factory.errors import FactoryError
from factory.study.scoring.cuts import cuts_of
from tests.study.learning import refusal, table, write_tables

TABLES = [table("three"), table("<b>two", 2, seed=1), table("price", 0)]
SMALL = {"context": 40, "queries": 60, "cuts": 2, "references": False}


def means(model, **options):
    return {result["task"]: result["mean"]["model"] for result in evaluate(model, TABLES, **SMALL | options).results}


class Plain:
    """A classifier that inherits nothing, and has no `classes_`."""

    def fit(self, x, y):
        self.inner = LogisticRegression().fit(x, y)

    def predict_proba(self, x):
        return self.inner.predict_proba(x)


class Rotated(Plain):
    def fit(self, x, y):
        super().fit(x, y)
        self.classes_ = np.roll(self.inner.classes_, 1)

    def predict_proba(self, x):
        return np.roll(super().predict_proba(x), 1, axis=1).tolist()


class Careless(Plain):
    """It goes on from its earlier fits, and overwrites what it is given."""

    def __init__(self):
        self.seen = []

    def fit(self, x, y):
        self.seen.append((x.copy(), y.copy()))
        super().fit(*map(np.concatenate, zip(*self.seen, strict=True)))
        x[:], y[:] = 0, 0


class Nearest:
    """It has only `predict`, and does not say what it is for."""

    def fit(self, x, y):
        self.x, self.y = x, y

    def predict(self, x):
        return self.y[((x[:, None] - self.x) ** 2).sum(2).argmin(1), None]


SHARED = Careless()


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        lambda: LogisticRegression(),
        "sklearn.linear_model:LogisticRegression",
        Plain,
        Rotated,
        Careless,
        Careless(),
        lambda: SHARED,
        LogisticRegression(warm_start=True).fit(np.eye(5), range(5)),
    ],
)
def test_one_model_scores_the_same_however_it_is_given(model):
    expected = means(LogisticRegression)
    assert expected["classification"]["roc_auc"] > 0.95
    assert means(model) == expected
    assert not SHARED.seen


def test_an_estimator_meets_the_same_cuts_as_the_references(tmp_path):
    with parallel_config("sequential"):
        result = evaluate(RandomForestClassifier(random_state=0), write_tables(tmp_path, *TABLES[1:]), cuts=1)
    [row] = result.results[0]["tables"].values()
    assert row["model"] == row["random forest"] != row["linear"]
    assert row["shuffled labels"]["roc_auc"] < 0.75
    assert result.notes == ["Left out, since their task is not classification: price"]


def test_a_model_is_scored_on_the_tasks_that_it_is_for():
    assert means(Ridge()).keys() == {"regression"}
    assert means(Ridge())["regression"]["r2"] > 0.99
    assert means(RidgeClassifier()).keys() == {"classification"}
    both = means(Nearest)
    assert min(both["classification"]["accuracy"], both["regression"]["r2"]) > 0.65
    assert means(Nearest, task="regression") == {"regression": both["regression"]}
    assert "hard labels" in repr(evaluate(Nearest, TABLES, **SMALL))
    assert "hard labels" not in repr(evaluate(Ridge, TABLES, **SMALL))


def returning(method, output, **attributes):
    return lambda: SimpleNamespace(fit=lambda x, y: None, **{method: lambda x: output(len(x))}, **attributes)


def test_a_class_that_the_model_dropped_gets_no_probability():
    model = returning("predict_proba", lambda n: np.ones((n, 1)), classes_=[1])
    always_one = returning("predict", np.ones)
    assert means(model)["classification"] == means(always_one)["classification"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (returning("predict_proba", lambda n: np.full((n, 3), np.nan)), "three: it predicted NaN"),
        (
            returning("predict_proba", lambda n: np.ones(n)),
            r"three: predict_proba returned the shape \(60,\), not \(60, 3",
        ),
        (returning("predict_proba", lambda n: np.ones((n, 3))), "three: .* not probabilities"),
        (returning("predict_proba", lambda n: np.eye(3)[[0] * n], classes_=[1, 2, 3]), "three: classes_ is"),
        (returning("predict", lambda n: np.full(n, 0.5)), "three: .* no class: for a regressor, add --task regression"),
        (returning("predict", lambda n: np.zeros(1), _estimator_type="regressor"), r"price: .* \(1,\), not \(60,\)"),
        (returning("predict", lambda n: np.full(n, np.inf), _estimator_type="regressor"), "price: .* infinite"),
        (returning("predict", lambda n: 1 / 0), "three: ZeroDivisionError: division by zero"),
        (returning("predict", lambda n: sys.exit("no\nlicence")), "three: SystemExit: no licence"),
    ],
)
def test_a_fault_names_the_model_and_the_table(model, cause):
    with pytest.raises(FactoryError, match=f"^SimpleNamespace failed on {cause}"):
        means(model)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.pt"], "absent.pt is neither a checkpoint file nor MODULE:NAME"),
        (["absent:Model"], "absent:Model cannot be loaded: ModuleNotFoundError"),
        (["sklearn.svm:SVZ"], "no attribute 'SVZ'"),
        (["sklearn.pipeline:Pipeline"], "missing 1 required positional argument"),
        (["sklearn.preprocessing:StandardScaler"], "needs fit, and predict_proba or predict"),
        (["sklearn.svm:SVR", "--task=classification"], "is for regression, not classification"),
        (["sklearn.svm:SVR", "--device=cpu"], "--device is for checkpoints"),
        (["sklearn.svm:SVR", "--threads=2"], "--threads is for a checkpoint"),
        (["sklearn.svm:SVR", "--by=scm.family"], "add --on RELEASE"),
    ],
)
def test_a_bad_request_is_refused_in_one_line(arguments, cause):
    assert cause in refusal("evaluate", *arguments)


def test_the_result_shows_in_a_notebook_and_keeps_names_as_text():
    result = evaluate(Nearest, TABLES, **SMALL, tables=["three", "price"])
    frame = result.to_pandas()
    assert frame[["table", "model"]].to_numpy().tolist() == [
        [name, model] for name in ("three", "price") for model in ("model", "shuffled labels")
    ]
    assert f"{frame['roc_auc'][0]:.4f}" in repr(result)
    assert result.summary().loc[("regression", "plain", "all", "model"), "r2"] == frame["r2"][2]
    page = evaluate(Ridge, TABLES, **SMALL)._repr_html_()
    assert "<table" in page and "&lt;b&gt;two" in page


def test_what_the_reader_leaves_out_is_noted(tmp_path):
    rows = "".join(f"{row + 1},{row * 37 % 11},{row // 50}\n" for row in range(100))
    (tmp_path / "sorted.csv").write_text(f"Id,noise,target\n{rows}")
    (tmp_path / "book.xlsx").write_bytes(b"PK")
    left_out, kept = (evaluate(LogisticRegression, tmp_path, **SMALL, keep_column=keep) for keep in ((), "Id"))
    assert left_out.notes == [f"Not read: {tmp_path / 'book.xlsx'}, the identifier 'Id' of sorted"]
    assert left_out.summary()["roc_auc"].iloc[0] < 0.7 < kept.summary()["roc_auc"].iloc[0]


def test_a_talkative_model_in_the_current_folder_is_scored_without_torch(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from sklearn.linear_model import LogisticRegression\nprint('hello')\ndef make(): return LogisticRegression()\n"
    )
    real = write_tables(tmp_path / "real", *TABLES)
    program = "import sys; from factory.cli import main; main(standalone_mode=False); assert 'torch' not in sys.modules"
    arguments = ["evaluate", "mine:make", f"--real={real}", "--no-references", "--json", "--cuts=1"]
    done = subprocess.run([sys.executable, "-P", "-c", program, *arguments], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["results"] == evaluate(LogisticRegression, real, references=False, cuts=1).results


def test_tabicls_own_classifier_is_scored(tmp_path):
    from tabicl import TabICLClassifier
    from tabicl._model import TabICL

    config = {"embed_dim": 8, "col_num_blocks": 1, "col_nhead": 1, "col_num_inds": 4, "row_num_blocks": 1}
    config |= {"row_nhead": 1, "row_num_cls": 1, "icl_num_blocks": 1, "icl_nhead": 1}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        weights = {name: torch.randn_like(value) for name, value in TabICL(**config).state_dict().items()}
    torch.save({"config": config, "state_dict": weights}, tmp_path / "random.ckpt")
    model = TabICLClassifier(
        n_estimators=1, model_path=tmp_path / "random.ckpt", allow_auto_download=False, device="cpu"
    )
    result = evaluate(model, TABLES[::2], **SMALL | {"cuts": 1})
    [cut] = cuts_of(TABLES[0], result.protocol)
    guesses = model.fit(cut.x[:40].astype(float), cut.labels).predict(cut.x[40:].astype(float))
    assert result.results[0]["mean"]["model"]["accuracy"] == np.mean(guesses == cut.answers)
    assert result.skipped == ["price"]
