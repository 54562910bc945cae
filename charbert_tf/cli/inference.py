"""The commands that use a model: predict, embed, fill_mask, export and convert."""

import dataclasses
import itertools
import logging
import shlex
from collections.abc import Iterator
from pathlib import Path

from charbert_tf.batching.pipeline import TextPipeline
from charbert_tf.checkpoints.converters.torch_folder import write_torch_folder
from charbert_tf.checkpoints.folder import HeadConfig, StoredModel, write_model
from charbert_tf.checkpoints.sources import open_model
from charbert_tf.cli.messages import next_finetune
from charbert_tf.cli.shards import predict_shards
from charbert_tf.cli.streaming import (
    Row,
    answer_row,
    document_batches,
    output_stream,
    request_batches,
    write_extracted,
    write_rows,
)
from charbert_tf.errors import InputError
from charbert_tf.inference.embeddings import Embedded, embed, features_line, write_npz
from charbert_tf.inference.export import cannot_export, export_model, next_version
from charbert_tf.inference.extraction import Extractor, ServedExtractor, open_tagger
from charbert_tf.inference.loaded import LoadedModel, load_tasks
from charbert_tf.inference.onnx_export import export_onnx
from charbert_tf.inference.predictions import Predictor
from charbert_tf.settings.inference import (
    ConvertSettings,
    EmbedSettings,
    ExportSettings,
    FillMaskSettings,
    PredictSettings,
)
from charbert_tf.tasks.loading import load_task, task_class_of
from charbert_tf.tasks.sequence_task import SequenceTask
from charbert_tf.tasks.task import Task

log = logging.getLogger(__name__)


def run_predict(settings: PredictSettings) -> None:
    if settings.output_dir:
        predict_shards(settings)
        return
    task, tagger = load_tasks(settings.init_checkpoint, settings.tagger, settings.chosen_runtime())
    if tagger:
        extractor = Extractor(task, tagger, settings.batch_size)
        write_extracted(map(extractor, document_batches(settings)), settings.output_file, settings.input_file)
        extractor.report()
        return
    predictor = Predictor(task, settings.batch_size)
    rows = (
        [answer_row(*pair, settings.keep_columns) for pair in zip(batch, predictor(batch), strict=True)]
        for batch in request_batches(settings, task.takes_pairs, task.request_formats)
    )
    write_rows(rows, settings.output_file)
    predictor.report()


def run_embed(settings: EmbedSettings) -> None:
    source = settings.init_checkpoint
    loaded = LoadedModel(open_model(source), source, settings.max_seq_length, settings.chosen_runtime())
    embedder = loaded.embedder
    embedder.checked(settings.layers)
    own = loaded.prepare_pooling(settings.pooling)

    def batches() -> Iterator[list[tuple[str, Embedded]]]:
        for batch in request_batches(settings):
            yield list(zip((r.example.id for r in batch), embed(embedder, batch, settings, own), strict=True))

    if settings.output_file.lower().endswith(".npz"):
        hidden = embedder.config.hidden_size
        size = hidden * (len(settings.layers) if settings.combine == "concat" else 1)
        pooled_size = {"pooler": hidden, "model": hidden * len(own.modes if own else ())}.get(
            settings.pooling, size
        )
        texts = (embedded.embedding for batch in batches() for _, embedded in batch)
        with output_stream(settings.output_file) as stream:
            write_npz(stream, Path(settings.output_file).parent, texts, size, pooled_size)
    else:
        index, special = itertools.count(), embedder.tokenizer.special
        with output_stream(settings.output_file) as stream:
            for batch in batches():
                for id_, text in batch:
                    stream.writelines(
                        map(str.encode, features_line(id_, next(index), text, special, settings))
                    )
                stream.flush()


def run_fill_mask(settings: FillMaskSettings) -> None:
    source = settings.init_checkpoint
    fill = LoadedModel(open_model(source), source, settings.max_seq_length).filler

    def rows() -> Iterator[list[Row]]:
        without = 0
        for batch in request_batches(settings):
            filled = fill([request.example.text for request in batch], settings.top_k)
            without += filled.count([])
            yield [{"id": r.example.id, "masks": masks} for r, masks in zip(batch, filled, strict=True)]
        if without:
            log.warning("%d texts have no [MASK]", without)

    write_rows(rows(), settings.output_file)


def run_export(settings: ExportSettings) -> None:
    model = open_model(settings.init_checkpoint)
    if settings.format == "savedmodel":
        _exportable(model, settings.init_checkpoint)
    head = model.fine_tuned if settings.head is not False and model.is_fine_tuned else None
    if head and head.imported and not settings.head:
        log.info("The export has word vectors. With --head it would serve the model's %s head.", head.task)
        head = None
    if head and head.imported:
        model = dataclasses.replace(model, fine_tuned=(head := _as_served(head, model, settings)))
    elif settings.pairs is not None:
        raise InputError("--[no]pairs is only for a classifier from transformers, with --head")
    if head and settings.max_seq_length not in (None, head.max_seq_length):
        raise InputError(f"--max_seq_length: a head is served at the {head.max_seq_length} it was tuned at")
    loaded = LoadedModel(model, settings.init_checkpoint, settings.max_seq_length)
    folder = next_version(Path(settings.output_dir))
    if settings.format == "onnx":
        export_onnx(model, loaded.task.network if head else loaded.backbone, head, folder, settings.int8)
        log.info("The ONNX files in %s give %s.", folder, f"the logits of {head.task}" if head else "vectors")
        return
    pipeline: TextPipeline = loaded.task if head or settings.tagger else loaded.embedder
    what = head.task if head else "word vectors"
    if settings.tagger:
        tagger = load_task(_exportable(open_tagger(settings.tagger), settings.tagger), settings.tagger)
        pipeline, what = ServedExtractor(loaded.task, tagger), "entities and relations"
    elif not head:
        loaded.prepare_pooling("pooler")
    export_model(pipeline, folder)
    log.info("The SavedModel in %s serves %s.", folder, what)
    base = shlex.quote(str(folder.parent.resolve()))
    log.info("Next, to serve it: tensorflow_model_server --rest_api_port=8501 --model_base_path=%s", base)


def _exportable(model: StoredModel, source: str) -> StoredModel:
    if not model.is_exportable:
        raise InputError(cannot_export(source))
    return model


def _as_served(head: HeadConfig, model: StoredModel, settings: ExportSettings) -> HeadConfig:
    """An imported head does not record its length, nor whether it reads pairs."""
    model.check_length(length := settings.max_seq_length or head.max_seq_length)
    if not issubclass(task_class_of(head, settings.init_checkpoint), SequenceTask):
        if settings.pairs not in (None, head.pairs):
            raise InputError(f"--[no]pairs has no meaning for a {head.task} head")
    elif settings.pairs is None:
        log.info("It takes %s.", "two texts; see --nopairs" if head.pairs else "one text; see --pairs")
    pairs = head.pairs if settings.pairs is None else settings.pairs
    return dataclasses.replace(head, max_seq_length=length, pairs=pairs)


def run_convert(settings: ConvertSettings) -> None:
    folder = Path(settings.output_dir)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; choose a new --output_dir")
    model = open_model(settings.init_checkpoint)
    task_class = task_class_of(model.fine_tuned, settings.init_checkpoint) if model.fine_tuned else Task
    if settings.layout == "pytorch":
        if not task_class.transformers_class:
            raise InputError(
                f"{settings.init_checkpoint}: transformers has no class for a one-pass relation model"
            )
        write_torch_folder(model, folder.resolve(), task_class.transformers_class, task_class.problem_type)
    else:
        write_model(model, folder.resolve())
    log.info("The model is in %s.", folder)
    if settings.layout == "charbert":
        next_finetune(folder)
