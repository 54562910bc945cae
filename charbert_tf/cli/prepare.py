import logging

from charbert_tf.cli.next_step import next_step
from charbert_tf.settings.data import PrepareSettings
from data_prep.prepare import describe, prepare

log = logging.getLogger(__name__)


def run(settings: PrepareSettings) -> None:
    manifest = prepare(settings)
    print(describe(manifest))
    if not manifest.held_out_shards and settings.held_out_fraction:
        log.warning("there are too few documents to hold any out; --document_sentences=N makes more")
    log.info("The records are in %s.", settings.output_dir)
    start = {"flagfile": "configs/laptop_retrain.flags", "init_checkpoint": "MODEL"}
    next_step("re-train a model", "pretrain", **start, input_file=settings.output_dir, output_dir="RUN")
