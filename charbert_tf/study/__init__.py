"""The paper's study: seeds, ensembles, significance, noise, vocabularies, and the report."""
