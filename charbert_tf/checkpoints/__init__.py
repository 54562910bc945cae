"""The model folder, and importing checkpoints in other projects' layouts."""
