"""Judging recipes on held-out folds."""
