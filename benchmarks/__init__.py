"""`python -m benchmarks NAME`: our speed against other ways of doing the same work on the same text."""
