"""A module for each named data set, with its `read`."""
