"""Turns a raw corpus into an MLM vocabulary and TFRecords for pre-training."""
