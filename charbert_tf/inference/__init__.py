"""Uses a model from Python. The commands embed, predict and fill_mask stand on this too."""
