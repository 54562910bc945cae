"""The tokens that stand for no word of the text."""

CLS = "[CLS]"
SEP = "[SEP]"
MASK = "[MASK]"
PAD = "[PAD]"
UNK = "[UNK]"  # a character model reads it as five characters
