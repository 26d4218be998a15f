"""Decoding, spectrograms, noise reduction and template matching."""
