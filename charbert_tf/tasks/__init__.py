"""What is learnt. One file a kind: its features, head, loss, decoding and metric."""
