"""What a character CNN must learn to stand in for a BERT's wordpieces, and how the two are joined."""
