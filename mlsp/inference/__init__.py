"""Running what was trained over any amount of audio."""
