"""What predict, embed and fill_mask share: batches of requests in, one line for each out."""

import itertools
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from charbert_tf.data.requests import Request, read_requests
from charbert_tf.errors import InputError
from charbert_tf.inference.batching import batches, streaming_batches
from charbert_tf.io.spreadsheets import SEPARATORS, table_lines
from charbert_tf.io.writing import json_line, replacing
from charbert_tf.progress import Progress
from charbert_tf.settings.inference import StreamSettings

log = logging.getLogger(__name__)

Row = dict[str, Any]


def request_batches(settings: StreamSettings, pairs: bool = False) -> Iterator[list[Request]]:
    source, target = Path(settings.input_file), Path(settings.output_file)
    if "-" not in (settings.input_file, settings.output_file) and source.resolve() == target.resolve():
        raise InputError(f"{target}: --output_file would replace the input; choose another")
    requests = read_requests(settings.input_file, settings.input_format, settings.column_flags(), pairs)
    group = batches if settings.input_file != "-" and source.is_file() else streaming_batches
    if settings.input_file == "-" and sys.stdin.isatty():
        log.info("Type one text per line. Ctrl-D ends.")
    if settings.output_file == "-":  # a bar would be mixed up with the results
        yield from group(requests, settings.batch_size)
        return
    count = 0
    with Progress("Texts", None) as progress:
        for batch in group(requests, settings.batch_size):
            yield batch
            count += len(batch)
            progress.advance(len(batch))
    log.info("Wrote %s results to %s.", f"{count:,}", target)


def write_rows(batches_of_rows: Iterable[Iterable[Row]], output_file: str) -> None:
    """As a table if the file's name asks for one, and otherwise as JSON lines."""
    path = Path(output_file)
    with output_stream(output_file) as stream:
        if path.suffix.lower() in SEPARATORS:
            lines = table_lines(itertools.chain.from_iterable(batches_of_rows), path)
            stream.writelines(line.encode() for line in lines)
            return
        for rows in batches_of_rows:
            stream.writelines(json_line(row).encode() for row in rows)
            stream.flush()


@contextmanager
def output_stream(output_file: str) -> Iterator[IO[bytes]]:
    path = Path(output_file)
    if output_file == "-":
        yield sys.stdout.buffer
    elif path.is_dir():
        raise InputError(f"{path}: --output_file is a folder; name a file")
    elif path.is_fifo() or path.is_char_device():  # such as /dev/null, which must not be renamed over
        with path.open("wb") as stream:
            yield stream
    else:
        with replacing(path.resolve()) as scratch, scratch.open("wb") as stream:
            yield stream
