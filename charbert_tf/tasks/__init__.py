"""The kinds of fine-tuning task, one module each. `table.py` maps each --task name to its kind."""
