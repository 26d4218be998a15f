"""Makes the encoder's weights from synthetic songs. docs/encoder.md says how to run it."""
