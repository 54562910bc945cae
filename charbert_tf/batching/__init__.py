"""Examples -> batches: the record schema, masking, packing and the word table."""
