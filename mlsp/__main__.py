"""``python -m mlsp``."""

from mlsp.cli import main

main()
