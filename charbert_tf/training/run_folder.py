"""A run's output_dir, which belongs to one set of flags and one set of data."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError
from charbert_tf.io.json_files import read_versioned
from charbert_tf.io.writing import write_json
from charbert_tf.settings.base import Settings, differences

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


def changes_since(recorded: dict[str, Any], settings: Settings, data_sha256: str) -> list[str]:
    """What keeps a command from going on with the run or study that is recorded."""
    changes = differences(recorded["flags"], settings.deciding())
    return changes if recorded["data_sha256"] == data_sha256 else [*changes, "the data is not the same"]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def export(self) -> Path:
        return self.path / "export" / "1"

    @property
    def _flags(self) -> Path:
        return self.path / "flags.json"

    @property
    def _results(self) -> Path:
        return self.path / "results.json"

    def recorded(self) -> dict[str, Any] | None:
        """The flags and data of the run that is here, if one is."""
        return read_versioned(self._flags, FORMAT_VERSION) if self._flags.exists() else None

    def is_finished(self) -> bool:
        return self._results.exists()

    def results(self) -> dict[str, Any]:
        """Those of the run that finished here, or of a model that was only scored here; else none."""
        return read_versioned(self._results, FORMAT_VERSION) if self.is_finished() else {}

    def finished_results(self, settings: Settings, data_sha256: str) -> dict[str, Any] | None:
        """The results, if this very run has finished here. Refuses a folder that holds another."""
        recorded = self.recorded()
        if recorded is None:
            if self.model.exists() or self.checkpoints.exists():
                raise InputError(
                    f"{self.path} holds a model that no run here made; choose a new --output_dir"
                )
            return None
        if changes := changes_since(recorded, settings, data_sha256):
            raise InputError(
                f"{self.path} holds another run ({'; '.join(changes)}); choose a new --output_dir"
            )
        if not self.is_finished():
            return None
        log.info("The run in %s has finished already.", self.path)
        return self.results()

    def begin(self, settings: Settings, data_sha256: str, resolved: dict[str, Any]) -> None:
        """`resolved` holds what the flags that were left open came to."""
        record = {"flags": vars(settings), "resolved": resolved, "data_sha256": data_sha256}
        self._results.unlink(missing_ok=True)  # of a model that was only scored here
        write_json(self._flags, {"format_version": FORMAT_VERSION, **record})

    def finish(self, results: dict[str, Any]) -> None:
        """Written last: a run with results is a finished one."""
        write_json(self._results, {**results, "format_version": FORMAT_VERSION})
