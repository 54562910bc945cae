"""The model folder, and other people's checkpoints."""
