"""Metrics, splits and intervals."""
