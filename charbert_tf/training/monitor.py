"""Reports a run as it goes, to the terminal and to TensorBoard."""

import logging
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

from charbert_tf.progress import Progress

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_READINGS = 2  # reading a figure waits for the device
_MOST_SKIPPED_IN_A_ROW = 25  # float16's loss scale can fall all the way in 15


class Monitor:
    def __init__(self, folder: Path | None, progress: Progress) -> None:
        self._writer = (
            tf.summary.create_file_writer(str(folder)) if folder else tf.summary.create_noop_writer()
        )
        self._progress = progress
        self._unread: list[dict[str, tf.Tensor]] = []
        self._read_at = -np.inf
        self.skipped = 0
        # As of the last reading. A gradient may overflow in a sound model; a loss does not.
        self.has_diverged = False
        self.is_loss_finite = True

    def updated(self, step: int, learning_rate: float, figures: dict[str, tf.Tensor], read_now: bool) -> None:
        self._unread.append(figures)
        if not read_now and time.monotonic() - self._read_at < _SECONDS_BETWEEN_READINGS:
            return
        series = {name: np.array([float(update[name]) for update in self._unread]) for name in figures}
        self._unread, self._read_at = [], time.monotonic()
        in_a_row, words = series.pop("skipped_in_a_row"), series.pop("words")
        self.skipped += int((in_a_row > 0).sum())
        self.has_diverged = bool(in_a_row.max() >= _MOST_SKIPPED_IN_A_ROW)
        self.is_loss_finite = bool(np.isfinite(series["loss"][-1]))
        applied = in_a_row == 0
        means = {name: float(values[applied].mean()) for name, values in series.items() if applied.any()}
        self._progress.advance(len(words), words.sum(), f"loss {means['loss']:.4g}" if means else "overflow")
        rates = {"learning_rate": learning_rate, "words_a_second": self._progress.words_a_second}
        self._write("train", step, means | rates)

    def evaluated(self, step: int, title: str, figures: dict[str, float]) -> None:
        log.info("%s: %s", title, "  ".join(f"{k} {v:.4f}" for k, v in figures.items()))
        self._write("held_out", step, figures)

    def close(self) -> None:
        self._writer.close()

    def _write(self, group: str, step: int, figures: dict[str, float]) -> None:
        with self._writer.as_default(step):
            for name, value in figures.items():
                tf.summary.scalar(f"{group}/{name}", value)
        self._writer.flush()
