"""Tokens -> batches: truncation, sliding windows, packing, the word table and its cache."""
