"""Runs a stage of the preparation on Apache Beam, which can use Spark, Flink or Dataflow."""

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
# An InputError reaches the user as one line, so Beam need not log its traceback as well.
logging.getLogger("apache_beam.runners.common").addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], InputError))
)


class BeamWorkers:
    def __init__(self, options: str, state_folder: Path) -> None:
        # Runners wrap or lose a worker's exception, so an InputError's message comes back in a file.
        self._error_file = state_folder / "error.txt"
        try:
            self._options = shlex.split(options)
        except ValueError as error:
            raise InputError(f"--beam_options: {error}") from None

    def run(self, stage: Stage) -> None:
        if not stage.items:
            return
        log.info("%s, on Beam.", stage.title)
        self._error_file.unlink(missing_ok=True)
        try:
            with beam.Pipeline(options=PipelineOptions(self._options)) as pipeline:
                jobs = pipeline | "List" >> beam.Create(stage.items)
                if stage.split:
                    jobs |= "Split" >> beam.FlatMap(_split, stage.split, self._error_file)
                    jobs |= "Reshuffle" >> beam.Reshuffle()  # or one worker would do all of a large file
                _ = jobs | stage.title >> beam.Map(stage.process)
        except Exception as error:
            if self._error_file.exists():
                raise InputError(" ".join(line for _, line in read_lines(self._error_file))) from None
            cause = str(error).strip().rpartition("\n")[2]
            raise InputError(f"Beam failed: {cause}; run the same command again to resume") from None

    def close(self) -> None:
        """There is nothing to close: each stage's pipeline ends in `run`."""


def _split(item: Any, split: Callable[[Any], Iterator[Any]], error_file: Path) -> Iterator[Any]:
    try:
        yield from split(item)
    except InputError as error:
        write_text(error_file, str(error))
        raise
