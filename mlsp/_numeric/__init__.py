"""Numeric building blocks: vectors for numba, trees as arrays, scalers."""
