"""Flags -> frozen settings. The only place that reads a flag or exits."""
