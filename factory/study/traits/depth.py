"""Depth: what a binary task has left to teach, once a line has seen a few of its rows."""

import numpy as np

from factory.study.evaluation.references import boosted_trees, linear
from factory.study.sampling import at_most
from factory.study.scoring.cuts import Cut, ready_to_score
from factory.study.scoring.metrics import score_cuts

SMALL_SUPPORT = 192
LARGE_SUPPORT = 3072
QUERIES = 1024
ROWS = LARGE_SUPPORT + QUERIES
MAX_FEATURES = 30
SOLVED = 0.98  # in ROC-AUC, as is the next
CLEAR_GAIN = 0.03

HEADINGS = {
    "line_solves": f"A line scores over {SOLVED} from {SMALL_SUPPORT} rows",
    "trees_beat_line": f"Trees beat a line by {100 * CLEAR_GAIN:.0f} points",
    "more_rows_help": f"The larger support adds {100 * CLEAR_GAIN:.0f} points",
}


def depth_of(task: Cut, rng: np.random.Generator) -> dict[str, float]:
    """Whether each of `HEADINGS` holds. There is no answer unless the task is binary and large enough."""
    if task.n_classes != 2 or len(task.answers) < QUERIES or task.n_support < LARGE_SUPPORT:
        return {}
    support = rng.permutation(task.n_support)
    queries = at_most(np.arange(task.n_support, len(task.y)), QUERIES, rng)
    columns = at_most(np.arange(task.x.shape[1]), MAX_FEATURES, rng)
    line, trees = {}, {}
    for size in SMALL_SUPPORT, LARGE_SUPPORT:
        rows = np.append(support[:size], queries)
        cut = ready_to_score(Cut(task.x[np.ix_(rows, columns)], task.y[rows], size, 2, task.categorical[columns]))
        if cut is None and size == LARGE_SUPPORT:
            return {}
        # A small support that lacks the rare class teaches nothing.
        line[size], trees[size] = (score_cuts(fit, [cut])["roc_auc"] if cut else 0.5 for fit in (linear, boosted_trees))
    best = {size: max(line[size], trees[size]) for size in line}
    return {
        "line_solves": line[SMALL_SUPPORT] > SOLVED,
        "trees_beat_line": trees[LARGE_SUPPORT] - line[LARGE_SUPPORT] >= CLEAR_GAIN,
        "more_rows_help": best[LARGE_SUPPORT] - best[SMALL_SUPPORT] >= CLEAR_GAIN,
    }
