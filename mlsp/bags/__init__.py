"""Segmenters, segment descriptors and bag distances."""
