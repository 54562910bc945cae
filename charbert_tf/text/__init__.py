"""Words, character ids and wordpieces. Independent of any model."""
