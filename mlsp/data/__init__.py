"""Data sets, and one module for each outside format."""
