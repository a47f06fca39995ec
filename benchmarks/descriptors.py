"""Describes an episode in some 140 numbers, so that a classifier can try to tell two priors apart.

Every episode is first normalised in the same way: its constant columns are dropped, and the other columns and a
regression target are standardised, as a learner does it, by the moments of the support.
"""

import numpy as np
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from manifests import Episode

Descriptors = dict[str, float]

FEW_LEVELS = 10
QUANTILES = (0, 0.25, 0.5, 0.75, 1)
ABSENT = -9.0  # stands for a figure that a table does not have, and lies below all others


def describe(episode: Episode, features: int, scale_by_all_rows: bool = False) -> Descriptors:
    """`features` is the width that was asked for. `scale_by_all_rows` standardises by support and query together."""
    raw = episode.x[:, np.ptp(episode.x, axis=0) > 0].astype(float)
    n = episode.n_support
    scaling_rows = None if scale_by_all_rows else n
    x, scaled = standardise(raw), standardise(raw, scaling_rows)
    many_levels = np.array([len(np.unique(column)) > FEW_LEVELS for column in raw.T])
    found = {
        "rows": len(x),
        "support": n / len(x),
        "features": x.shape[1],
        "constant columns": 1 - x.shape[1] / features,
        "faint columns": np.mean(many_levels & (raw.std(axis=0) < 0.3)),
    }
    if episode.n_classes:
        y, target = np.eye(episode.n_classes)[episode.y], class_balance(episode.y)
    else:
        y = standardise(episode.y[:, None].astype(float), scaling_rows)
        target = {f"target {name}": values[0] for name, values in column_shapes(y).items()}
    return (
        found
        | target
        | columns(scaled)
        | structure(x)
        | dependence(x, y)
        | learners(scaled[:n], y[:n], scaled[n:], y[n:])
    )


def standardise(x: np.ndarray, rows: int | None = None) -> np.ndarray:
    """By the first `rows`. A column that is constant in those takes its deviation from all."""
    deviation = np.where(np.ptp(x[:rows], axis=0) > 0, x[:rows].std(axis=0), x.std(axis=0))
    return (x - x[:rows].mean(axis=0)) / np.maximum(deviation, 1e-30)


def summarise(name: str, values: np.ndarray) -> Descriptors:
    figures = [*np.quantile(values, QUANTILES), values.mean()] if len(values) else [ABSENT] * (len(QUANTILES) + 1)
    return {f"{name}, {label}": figure for label, figure in zip((*QUANTILES, "mean"), figures, strict=True)}


def class_balance(y: np.ndarray) -> Descriptors:
    shares = np.sort(np.bincount(y)) / len(y)
    return {
        "classes": len(shares),
        "majority": shares[-1],
        "second class": shares[-2],
        "minority": shares[0],
        "class evenness": -(shares @ np.log(shares)) / np.log(len(shares)),
    }


def column_shapes(x: np.ndarray) -> dict[str, np.ndarray]:
    ordered = np.sort(x, axis=0)
    gaps, rows, z = np.diff(ordered, axis=0), len(x), standardise(x)
    squares = z * z
    return {
        "levels": 1 + (gaps > 0).sum(axis=0),
        "distinct share": (1 + (gaps > 0).sum(axis=0)) / rows,
        "separate share": (1 + (gaps > 1e-4).sum(axis=0)) / rows,
        "mode share": np.array([np.unique(column, return_counts=True)[1].max() / rows for column in x.T]),
        "skew": np.abs((squares * z).mean(axis=0)),
        "kurtosis": (squares * squares).mean(axis=0),
        "reach": np.abs(x).max(axis=0),
        "quartile range": ordered[3 * rows // 4] - ordered[rows // 4],
        "widest gap": gaps.max(axis=0),
        "clumping": np.square(gaps[rows // 10 : -rows // 10]).sum(axis=0),
    }


def columns(x: np.ndarray) -> Descriptors:
    shapes = column_shapes(x)
    levels, distinct = shapes.pop("levels"), shapes["distinct share"]
    few = levels <= FEW_LEVELS
    found = {
        "binary columns": np.mean(levels == 2),
        "few-level columns": few.mean(),
        "tied columns": np.mean(~few & (distinct < 0.5)),
        "distinct columns": np.mean(distinct > 0.95),
        "signed skew": (standardise(x) ** 3).mean(),
    }
    found |= summarise("levels", levels[few]) | summarise("largest level", shapes["mode share"][few])
    for name, values in shapes.items():
        found |= summarise(name, values[~few])
    return found


def structure(x: np.ndarray) -> Descriptors:
    """The spectrum, the correlations, and how rows crowd together."""
    rows, width = x.shape
    found = {"distinct rows": len(np.unique(x, axis=0)) / rows}
    for name, z in (("linear", x), ("rank", standardise(rankdata(x, axis=0))), ("square", standardise(x * x))):
        correlation = z.T @ z / rows
        spectrum = np.maximum(np.linalg.eigvalsh(correlation)[::-1] / width, 1e-9)
        found |= summarise(f"{name} correlation", np.abs(correlation[np.triu_indices(width, 1)]))
        found[f"{name} effective rank"] = np.exp(-spectrum @ np.log(spectrum)) / width
        found[f"{name} first eigenvalue"], found[f"{name} last eigenvalue"] = spectrum[0], spectrum[-1]
    nearest = np.sqrt(np.sort(squared_distances(x[:128], x), axis=1)[:, 1:11] / width)
    found |= summarise("nearest row", nearest[:, 0])
    found["intrinsic dimension"] = np.median(nearest[:, 1] / (nearest[:, -1] + 1e-6))
    return found


def dependence(x: np.ndarray, y: np.ndarray) -> Descriptors:
    """How much of the target each feature explains alone, by a line and by 8 bins."""
    centred = y - y.mean(axis=0)
    total = np.square(centred).sum()
    bins = (rankdata(x, axis=0, method="min") - 1) * 8 // len(x)
    members = [(bins == place).astype(float) for place in range(8)]
    binned = sum(np.square(inside.T @ centred).sum(axis=1) / np.maximum(inside.sum(axis=0), 1) for inside in members)
    linear = np.square(x.T @ centred).sum(axis=1) / len(x)
    return summarise("line on one feature", linear / total) | summarise("bins of one feature", binned / total)


def learners(x: np.ndarray, y: np.ndarray, query_x: np.ndarray, query_y: np.ndarray) -> Descriptors:
    """Simple learners, fitted on the support. Each figure is the query's squared error over that of the mean."""
    mean = y.mean(axis=0)
    neighbours = np.argsort(squared_distances(query_x, x), axis=1)
    centre = x.mean(axis=0)
    slopes = np.linalg.solve((x - centre).T @ (x - centre) + np.eye(x.shape[1]), (x - centre).T @ (y - mean))
    trees = [ExtraTreeRegressor(max_features=0.5, min_samples_leaf=2, random_state=seed) for seed in range(8)]
    predictions = {
        "ridge": mean + (query_x - centre) @ slopes,
        "1 neighbour": y[neighbours[:, 0]],
        "8 neighbours": y[neighbours[:, :8]].mean(axis=1),
        "shallow tree": DecisionTreeRegressor(max_depth=3, random_state=0).fit(x, y).predict(query_x),
        "extra trees": np.mean([tree.fit(x, y).predict(query_x) for tree in trees], axis=0),
    }
    baseline = np.square(query_y - mean).sum() + 1e-9
    errors = {name: np.square(query_y - p.reshape(query_y.shape)).sum() / baseline for name, p in predictions.items()}
    gains = {f"{name} less extra trees": error - errors["extra trees"] for name, error in errors.items()}
    del gains["extra trees less extra trees"]
    return errors | gains


def squared_distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.maximum(np.square(left).sum(axis=1)[:, None] + np.square(right).sum(axis=1) - 2 * left @ right.T, 0)
