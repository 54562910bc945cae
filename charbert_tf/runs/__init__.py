"""Whole jobs, from settings to a finished output_dir."""
