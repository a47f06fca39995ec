"""Compares priors by the learners that they train."""
