"""Scores one model, a learner or any estimator, beside references: on real tables, or on episodes."""
