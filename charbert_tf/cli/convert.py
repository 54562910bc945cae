import logging
from pathlib import Path

from charbert_tf.checkpoints.converters.pytorch import write_torch_folder
from charbert_tf.checkpoints.folder import write_model
from charbert_tf.checkpoints.sources import open_model
from charbert_tf.cli.next_step import next_finetune
from charbert_tf.errors import InputError
from charbert_tf.settings.inference import ConvertSettings

log = logging.getLogger(__name__)


def run(settings: ConvertSettings) -> None:
    folder = Path(settings.output_dir)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; choose a new --output_dir")
    write = write_torch_folder if settings.layout == "pytorch" else write_model
    write(open_model(settings.init_checkpoint), folder.resolve())
    log.info("The model is in %s.", folder)
    if settings.layout == "charbert":
        next_finetune(folder)
