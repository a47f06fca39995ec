"""What a score is: the cuts of a table, a learner's predictions for them, and the metrics."""
