import logging
import shlex
from pathlib import Path

from charbert_tf.checkpoints.sources import open_model
from charbert_tf.errors import InputError
from charbert_tf.inference.export import export_model, next_version
from charbert_tf.inference.model import Parts
from charbert_tf.settings.inference import ExportSettings

log = logging.getLogger(__name__)


def run(settings: ExportSettings) -> None:
    model = open_model(settings.init_checkpoint)
    head = model.fine_tuned if settings.head and model.is_fine_tuned else None
    if head and settings.max_seq_length not in (None, head.max_seq_length):
        raise InputError(f"--max_seq_length: a head is served at the {head.max_seq_length} it was tuned at")
    parts = Parts(model, settings.init_checkpoint, settings.max_seq_length)
    folder = next_version(Path(settings.output_dir))
    export_model(parts.predictor if head else parts.embedder, folder)
    log.info("The SavedModel in %s serves %s.", folder, head.task if head else "word vectors")
    base = shlex.quote(str(folder.parent.resolve()))
    log.info("Next, to serve it: tensorflow_model_server --rest_api_port=8501 --model_base_path=%s", base)
