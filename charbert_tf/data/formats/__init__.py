"""A module for each format of labelled file."""
