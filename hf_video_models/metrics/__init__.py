"""Scores of the three tasks, as `evaluate.Metric` classes that need no network."""
