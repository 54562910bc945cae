"""A module for each family of encoder."""
