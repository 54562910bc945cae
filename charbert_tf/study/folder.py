"""A study's output_dir: what it compares, and a fine-tuning run for each model, seed and level of noise."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError
from charbert_tf.io.json_files import read_versioned
from charbert_tf.io.writing import write_json
from charbert_tf.settings.study import StudySettings
from charbert_tf.training.run_folder import RunFolder, changes_since

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    model: str
    seed: int | None  # None for a model that was only scored
    noise: float = 0.0  # in all of its splits

    @property
    def model_folder(self) -> str:
        return re.sub(r"[^\w-]+", "_", self.model.casefold())[:60]


def planned_runs(models: Iterable[str], seeds: Iterable[int], flags: dict[str, Any]) -> list[Run]:
    """In the order that --run_index counts."""
    levels = flags["noise_levels"] if flags["noise_splits"] == "all" else [0.0]
    return [Run(model, seed, level) for seed, level, model in itertools.product(seeds, levels, models)]


def noisy_predictions(run: RunFolder, level: float) -> Path:
    return run.path / f"noise-{level:g}_predictions.jsonl"


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    def of(self, run: Run) -> RunFolder:
        noise = f"-noise-{run.noise:g}" if run.noise else ""
        return RunFolder(self.path / "runs" / run.model_folder / f"seed-{run.seed}{noise}")

    def recorded(self) -> dict[str, Any] | None:
        path = self.path / "study.json"
        return read_versioned(path, FORMAT_VERSION) if path.exists() else None

    def check(self, settings: StudySettings, models: dict[str, str | None], data_sha256: str) -> None:
        if RunFolder(self.path).recorded():
            raise InputError(f"{self.path} holds a single run; choose a new --output_dir")
        if not (recorded := self.recorded()):
            return
        changes = changes_since(recorded, settings, data_sha256)
        for name, source in recorded["models"].items():
            for new in (new for new in models if Run(new, 0).model_folder == Run(name, 0).model_folder):
                if (new, models[new]) != (name, source):
                    changes.append(f"{name} was {source}, now {new} is {models[new]}")
        if changes:
            raise InputError(
                f"{self.path} holds another study ({'; '.join(changes)}); choose a new --output_dir"
            )

    def begin(
        self, settings: StudySettings, models: dict[str, str | None], seeds: Iterable[int], data_sha256: str
    ) -> None:
        """Models and seeds of earlier commands stay in the study."""
        recorded = self.recorded() or {"models": {}, "seeds": []}
        record = {
            "format_version": FORMAT_VERSION,
            "flags": settings.deciding(),
            "data_sha256": data_sha256,
            "models": recorded["models"] | models,
            "seeds": sorted({*recorded["seeds"], *seeds}),
        }
        if record != recorded:
            write_json(self.path / "study.json", record)
