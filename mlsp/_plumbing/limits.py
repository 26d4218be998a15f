"""Stated limits. Input past one is refused at once; docs/formats.md lists them."""

TRAINING_CLIP_SECONDS = 600
TRAINING_RECORDINGS = 50_000
FOCAL_RECORDINGS = 100_000  # Of a BirdCLEF folder, of which only some windows are learnt from.
SPECIES = 2_000
CONTEST_SPECIES = 100
MODEL_BYTES = 4 * 2**30
TABLE_BYTES = 2**30
# Audio above this rate is analysed at this rate, unless a recipe pins another.
ANALYSIS_RATE = 48_000
LOWEST_RATE, HIGHEST_RATE = 2_000, 768_000
