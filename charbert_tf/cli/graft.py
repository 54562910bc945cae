import logging

from charbert_tf.cli.next_step import next_finetune
from charbert_tf.grafting.run import graft
from charbert_tf.settings.training import GraftSettings

log = logging.getLogger(__name__)

_ROWS = {"held_out": "held-out words", "running_text": "running text", "misspelt": "misspelt words"}


def run(settings: GraftSettings) -> None:
    if not (results := graft(settings)):
        return
    fit = results["fit"]
    print(f"{'':<16}{'error':>7}{'cosine':>8}")
    for name, title in _ROWS.items():
        if f"{name}_error" in fit:
            print(f"{title:<16}{fit[f'{name}_error']:7.3f}{fit[f'{name}_cosine']:8.3f}")
    log.info("The model is in %s/model.", settings.output_dir)
    next_finetune(settings.output_dir)
