"""Judges a prior: learners, training, evaluation, probes, alignment and reports."""
