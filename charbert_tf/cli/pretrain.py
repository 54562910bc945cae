import logging

from charbert_tf.cli.next_step import next_finetune
from charbert_tf.pretraining.run import pretrain
from charbert_tf.settings.training import PretrainSettings

log = logging.getLogger(__name__)


def run(settings: PretrainSettings) -> None:
    if not (results := pretrain(settings)):
        return
    for name, value in results["held_out"].items():
        print(f"held-out {name:<24}{value:.4f}")
    print(f"{'unigram entropy':<33}{results['unigram_entropy']:.4f}")
    log.info("The model is in %s/model.", settings.output_dir)
    next_finetune(settings.output_dir)
