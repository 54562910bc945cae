"""The one training loop, with its optimizers, devices, checkpoints and run folder."""
