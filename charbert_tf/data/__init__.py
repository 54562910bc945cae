"""Task files -> typed examples. Knows no tensor."""
