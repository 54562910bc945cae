"""The whole chain on the bundled sample, through the same flags that a user would give."""

import logging
import shlex
from pathlib import Path

import tensorflow as tf

from charbert_tf.cli import flags
from charbert_tf.cli.commands import COMMANDS
from charbert_tf.cli.messages import next_step, without_next_steps
from charbert_tf.data.sample import SAMPLE_DIR
from charbert_tf.settings.inference import DemoSettings

log = logging.getLogger(__name__)

_TEXTS = [
    "@DRUG$ should not be taken together with @DRUG$.",
    "@DRUG$ raised the plasma concentration of @DRUG$ by 40%.",
    "@DRUG$ may increase the risk of bleeding with @DRUG$.",
    "The patients had been given either @DRUG$ or @DRUG$.",
]


def run_demo(settings: DemoSettings) -> None:
    out = Path(settings.output_dir)
    corpus = f"--input_file={SAMPLE_DIR / 'corpus.txt'}"
    pretraining = "--flagfile=configs/demo_pretrain.flags"
    steps = [
        ("prepare", "records64", [corpus, "--max_seq_length=64", "--held_out_fraction=0.1"]),
        ("prepare", "records128", [corpus, "--max_seq_length=128", "--held_out_fraction=0.1"]),
        ("pretrain", "phase1", [pretraining, f"--input_file={out / 'records64'}", "--model=tiny"]),
        ("pretrain", "phase2", [pretraining, f"--input_file={out / 'records128'}", "--num_train_steps=20",
                              f"--init_checkpoint={out / 'phase1'}", "--keep_optimizer"]),
        ("finetune", "ddi", ["--flagfile=configs/demo_ddi.flags", f"--init_checkpoint={out / 'phase2'}"]),
    ]  # fmt: skip
    log.info("The sample is a toy, written for this project and model-labelled. Its scores mean nothing.")
    for name, folder, arguments in steps:
        arguments.append(f"--output_dir={out / folder}")
        log.info("\n$ charbert %s %s", name, shlex.join(arguments))
        with without_next_steps():
            COMMANDS[name].run(flags.parse(COMMANDS[name].settings, arguments))

    export = out / "ddi" / "export" / "1"
    log.info("\nPredictions from the SavedModel in %s:", export)
    served = tf.saved_model.load(str(export))
    answers = served.signatures["serving_default"](text=tf.constant(_TEXTS))
    for text, label, probabilities in zip(
        _TEXTS, answers["label"].numpy(), answers["probabilities"].numpy(), strict=True
    ):
        print(f"{label.decode():<14}{probabilities.max():5.2f}  {text}")
    log.info("\nEverything is in %s.", out)
    next_step("type texts of your own", "predict", init_checkpoint=out / "ddi")
