"""From the outcomes of runs to the figures and tables of an ablation."""

import pytest

from factory.cli.comparison import print_comparison
from factory.study.ablation.comparison import compare
from factory.study.ablation.outcome import CurvePoint, Outcome, curve_steps
from tests.study.learning import table

TABLES = [table("bent"), table("straight")]


def outcomes(steps, bent, straight):
    """Two seeds, 0.02 apart, whose ROC-AUC on each table takes these courses. Log loss mirrors it."""

    def scores(auc):
        return {"roc_auc": auc, "log_loss": 1 - auc, "accuracy": 0, "f1": 0}

    made = []
    for seed, offset in enumerate((-0.01, 0.01)):
        points = zip(curve_steps(steps), bent, straight, strict=True)
        curve = [CurvePoint(n, {"bent": scores(a + offset), "straight": scores(b + offset)}) for n, a, b in points]
        made.append(Outcome("", seed, "", None, {}, {"plain": curve[-1].scores}, curve))
    return made


@pytest.fixture
def result():
    arms = {
        "deep": outcomes(400, [0.5, 0.6, 0.7, 0.8], [0.5, 0.6, 0.7, 0.8]),
        "easy": outcomes(200, [0.6, 0.7, 0.7, 0.7], [0.7, 0.85, 0.86, 0.86]),
    }
    [result] = compare(arms, "deep", {"all": TABLES}, {"bent"})
    return result


def test_a_closing_lead_shows_and_each_part_has_its_own_figures(result):
    whole, bent, rest = (part["entries"]["easy"] for part in (result, *result["split"].values()))
    assert [point["step"] for point in whole["curve"]] == [50, 100, 150, 200]
    leads = [point["difference"]["roc_auc"]["mean"] for point in whole["curve"]]
    assert leads == pytest.approx([0.15, 0.175, 0.08, -0.02])
    assert bent["difference"]["log_loss"]["over_seeds"] == pytest.approx([0.1, 0.1])
    assert rest["difference"]["roc_auc"]["mean"] == pytest.approx(0.06)
    for metric in "roc_auc", "log_loss":
        assert [entry["reaches_baseline_by"][metric] for entry in (whole, bent, rest)] == [None, None, 100]
    assert result["entries"]["deep"]["reaches_baseline_by"]["roc_auc"] == 400


def test_a_lower_log_loss_wins_a_table_in_print(result, capsys):
    print_comparison(result, "deep")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "easy rest (1) Log loss -0.0600 -0.0600 to -0.0600 - 1" in lines
    assert "easy nonlinear (1) ROC-AUC -0.1000 -0.1000 to -0.1000 - 0" in lines
    assert "easy rest (1) ROC-AUC 0.7000 (+0.2000) 0.8500 (+0.2500) 0.8600 (+0.1600) 0.8600 (+0.0600) step 100" in lines


@pytest.mark.parametrize(("nonlinear", "share"), [(set(), "none"), ({"bent", "straight"}, "all")])
def test_a_part_that_holds_every_table_is_not_printed_twice(nonlinear, share, capsys):
    [result] = compare({"deep": outcomes(400, [0.5] * 4, [0.7] * 4)}, "deep", {"all": TABLES}, nonlinear)
    print_comparison(result, "deep")
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("deep")]
    assert len(rows) == 3  # its scores, and two curves
    assert all(f"all (2, {share} nonlinear)" in row for row in rows)
