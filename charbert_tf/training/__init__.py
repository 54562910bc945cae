"""The one training loop, with its optimizers, devices and checkpoints."""
