"""Trains a learner on releases, and keeps it in a checkpoint."""
