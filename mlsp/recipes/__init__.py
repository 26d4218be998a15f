"""Recipes, and the code that turns one into a fitted pipeline."""
