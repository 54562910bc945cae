"""Raw corpus -> sentences -> MLM vocabulary -> TFRecords."""
