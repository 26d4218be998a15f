"""A seeded synthetic contest. It tests plumbing and speed, and says nothing of accuracy."""
