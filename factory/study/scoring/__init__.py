"""Scores learners and other models on cuts of tables."""
