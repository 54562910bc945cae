import logging
from collections.abc import Iterator

from charbert_tf.checkpoints.sources import open_model
from charbert_tf.cli.streaming import Row, request_batches, write_rows
from charbert_tf.inference.model import Parts
from charbert_tf.settings.inference import FillMaskSettings

log = logging.getLogger(__name__)


def run(settings: FillMaskSettings) -> None:
    source = settings.init_checkpoint
    fill = Parts(open_model(source), source, settings.max_seq_length).filler

    def rows() -> Iterator[list[Row]]:
        without = 0
        for batch in request_batches(settings):
            filled = fill([request.example.text for request in batch], settings.top_k)
            without += filled.count([])
            yield [{"id": r.example.id, "masks": masks} for r, masks in zip(batch, filled, strict=True)]
        if without:
            log.warning("%d texts have no [MASK]", without)

    write_rows(rows(), settings.output_file)
