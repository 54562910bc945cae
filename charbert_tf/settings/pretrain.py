"""The settings of run_pretraining.py. The defaults are the paper's first phase."""

from dataclasses import dataclass

from charbert_tf.errors import InputError
from charbert_tf.settings.base import REQUIRED, setting, with_default
from charbert_tf.settings.masking import MaskingSettings
from charbert_tf.settings.training import EncoderTrainingSettings, TrainingSettings


@dataclass(frozen=True, kw_only=True)
class PretrainSettings(MaskingSettings, EncoderTrainingSettings):
    input_file: str = setting(REQUIRED, "The folder that `charbert prepare` wrote.", may_change=True)
    train_batch_size: int = with_default(TrainingSettings, "train_batch_size", 8192)
    learning_rate: float = with_default(TrainingSettings, "learning_rate", 6e-3)
    warmup_proportion: float = with_default(TrainingSettings, "warmup_proportion", 0.2843)
    save_checkpoints_steps: int = with_default(TrainingSettings, "save_checkpoints_steps", 200)
    num_train_steps: int = setting(3519, "The number of updates.", at_least=1)
    max_seq_length: int | None = setting(None, "Refuse records of any other length.", at_least=8)
    keep_optimizer: bool = setting(False, "Go on with the LAMB moments of the run in --init_checkpoint.")
    masks: str = setting(
        "fresh", "Draw masks afresh each epoch, or use the stored ones.", choices=("fresh", "stored")
    )
    num_sampled_words: int = setting(
        8192, "Train on a softmax over so many words, drawn for each update; 0 for all.", at_least=0
    )
    max_eval_steps: int = setting(
        100, "The most held-out batches scored at a checkpoint.", at_least=1, may_change=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep_optimizer and not self.init_checkpoint:
            raise InputError("--keep_optimizer needs --init_checkpoint: the output_dir of the phase before")
