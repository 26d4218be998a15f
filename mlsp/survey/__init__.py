"""Training a model to keep, and scanning long recordings with it."""
