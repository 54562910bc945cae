"""Words, character ids and wordpieces. Knows no model."""
