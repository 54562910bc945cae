"""The settings of run_classifier.py. The defaults are the paper's."""

from dataclasses import dataclass

from charbert_tf.errors import InputError
from charbert_tf.settings.base import REQUIRED, setting, with_default
from charbert_tf.settings.training import EncoderTrainingSettings, TrainingSettings


@dataclass(frozen=True, kw_only=True)
class FinetuneSettings(EncoderTrainingSettings):
    task: str = setting(REQUIRED, "What to learn.", choices=("ddi",), alias="task_name")
    data_dir: str | None = setting(
        None,
        "The task's files, or `sample` for the bundled toy. DDI is downloaded if left out.",
        may_change=True,
    )
    output_dir: str = with_default(TrainingSettings, "output_dir", "output/ddi")
    learning_rate: float = with_default(TrainingSettings, "learning_rate", 3e-5)
    weight_decay: float = with_default(TrainingSettings, "weight_decay", 0.1)
    num_train_epochs: float = setting(15.0, "Passes over the training set.", above=0)
    max_seq_length: int | None = setting(
        None, "The most tokens of an example that are read (128, or a fine-tuned model's own).", at_least=8
    )
    do_lower_case: bool | None = setting(
        None, "Lower the case and strip accents (as the model does; else yes)."
    )
    do_train: bool = setting(True, "Train. With --nodo_train, score an existing model.")
    do_eval: bool = setting(True, "Score the dev set, and keep the epoch that does best on it.")
    do_predict: bool = setting(True, "Predict the test set, and score it if it has labels.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.do_train or self.do_eval or self.do_predict):
            raise InputError("--nodo_train, --nodo_eval and --nodo_predict leave nothing to do")
