"""Reading and writing users' files. Knows no task and no tensor."""

from pathlib import Path

_PACKAGE_DIR = Path(__file__).resolve().parents[1]
CONFIGS_DIR = (
    _PACKAGE_DIR / "configs" if (_PACKAGE_DIR / "configs").is_dir() else _PACKAGE_DIR.parent / "configs"
)
