import itertools
from collections.abc import Iterator
from pathlib import Path

from charbert_tf.checkpoints.sources import open_model
from charbert_tf.cli.streaming import request_batches, write_rows
from charbert_tf.inference.embeddings import Embedded, embed, features_row, write_npz
from charbert_tf.inference.model import Parts
from charbert_tf.io.writing import replacing
from charbert_tf.settings.inference import EmbedSettings


def run(settings: EmbedSettings) -> None:
    source = settings.init_checkpoint
    embedder = Parts(open_model(source), source, settings.max_seq_length).embedder
    embedder.checked(settings.layers)

    def batches() -> Iterator[list[tuple[str, Embedded]]]:
        for batch in request_batches(settings):
            examples = [request.example for request in batch]
            yield list(zip((e.id for e in examples), embed(embedder, examples, settings), strict=True))

    if settings.output_file.lower().endswith(".npz"):
        hidden = embedder.config.hidden_size
        size = hidden * (len(settings.layers) if settings.combine == "concat" else 1)
        texts = (embedded.embedding for batch in batches() for _, embedded in batch)
        with replacing(Path(settings.output_file)) as scratch:
            write_npz(scratch, texts, size, hidden if settings.pooling == "pooler" else size)
    else:
        index = itertools.count()
        rows = (
            (
                {"id": id_, **features_row(next(index), text, embedder.tokenizer.special, settings)}
                for id_, text in batch
            )
            for batch in batches()
        )
        write_rows(rows, settings.output_file)
