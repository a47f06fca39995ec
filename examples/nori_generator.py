"""Nori's base generator, from `pip install synthefy-nori`: factory build --recipe examples/nori_generator.toml"""

from synthefy_nori.training.data_generator import generate_dataset


def make(shape, rng):
    task = "cls" if shape.n_classes else "reg"
    table = generate_dataset(shape.rows, shape.features, task, shape.n_classes, rng, context_rows=shape.n_support)
    return table["X"], table["y"]
