"""Steps, epochs, validation and checkpoints."""
