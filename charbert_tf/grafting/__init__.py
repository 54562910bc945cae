"""Grafting: turns a wordpiece BERT into a CharacterBERT by fitting a character CNN to its embeddings."""
