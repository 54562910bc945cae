"""Pre-training: the records, masking, the objective and the run."""
