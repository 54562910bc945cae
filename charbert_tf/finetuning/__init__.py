"""Fine-tuning any task: the objective, scoring and the run."""
