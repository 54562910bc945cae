"""Runs a stage on Apache Beam, and so on Spark, Flink or Dataflow."""

import logging
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError
from charbert_tf.io.text import read_lines
from charbert_tf.io.writing import write_text
from data_prep.workers import Stage

try:
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions
except ImportError:
    raise InputError("--beam_options needs Apache Beam: pip install 'charbert-tf[beam]'") from None

log = logging.getLogger(__name__)
# A refusal reaches the user as one line, so Beam need not log its traceback as well.
logging.getLogger("apache_beam.runners.common").addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], InputError))
)


class BeamWorkers:
    def __init__(self, options: str, work_folder: Path) -> None:
        # Runners wrap or lose a worker's exception, so the message about a user's file comes back in this.
        self._refusal = work_folder / "refusal.txt"
        try:
            self._options = shlex.split(options)
        except ValueError as error:
            raise InputError(f"--beam_options: {error}") from None

    def run(self, stage: Stage) -> None:
        if not stage.items:
            return
        log.info("%s, on Beam.", stage.title)
        self._refusal.unlink(missing_ok=True)
        try:
            with beam.Pipeline(options=PipelineOptions(self._options)) as pipeline:
                pieces = pipeline | "List" >> beam.Create(stage.items)
                if stage.split:
                    pieces |= "Split" >> beam.FlatMap(_split, stage.split, self._refusal)
                    pieces |= "Spread" >> beam.Reshuffle()  # or one worker would do all of a large file
                _ = pieces | stage.title >> beam.Map(stage.do)
        except Exception as error:
            if self._refusal.exists():
                raise InputError(" ".join(line for _, line in read_lines(self._refusal))) from None
            cause = str(error).strip().rpartition("\n")[2]
            raise InputError(
                f"Beam failed: {cause}; the same command goes on from what is finished"
            ) from None

    def close(self) -> None:
        """Each stage's pipeline has ended with it."""


def _split(item: Any, split: Callable[[Any], Iterator[Any]], refusal: Path) -> Iterator[Any]:
    try:
        yield from split(item)
    except InputError as error:
        write_text(refusal, str(error))
        raise
