"""Scores one model, a learner or any estimator, beside references: on real tables, or on episodes."""

from factory.errors import require_extra

require_extra("evaluate", "pandas")
