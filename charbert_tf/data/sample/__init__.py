"""A toy corpus and a toy DDI data set, so that the whole pipeline runs without a download."""

from pathlib import Path

SAMPLE_DIR = Path(__file__).parent
SAMPLE_DOCUMENTS = SAMPLE_DIR / "documents.zip"
