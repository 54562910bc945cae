import logging
from pathlib import Path

from charbert_tf.checkpoints.sources import open_model
from charbert_tf.serving.export import export_model, next_version
from charbert_tf.settings.small_commands import ExportSettings
from charbert_tf.tasks.classification import trained_classifier

log = logging.getLogger(__name__)


def run(settings: ExportSettings) -> None:
    classifier = trained_classifier(open_model(settings.init_checkpoint), settings.init_checkpoint)
    folder = next_version(Path(settings.output_dir))
    export_model(classifier, folder)
    log.info("The SavedModel is in %s.", folder)
