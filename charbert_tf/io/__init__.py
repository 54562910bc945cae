"""Reading and writing users' files. This package knows nothing about tasks or tensors."""

from pathlib import Path

_PACKAGE_DIR = Path(__file__).resolve().parents[1]
# A wheel has configs/ inside the package, and a checkout has it beside the package.
CONFIGS_DIR = (
    _PACKAGE_DIR / "configs" if (_PACKAGE_DIR / "configs").is_dir() else _PACKAGE_DIR.parent / "configs"
)
