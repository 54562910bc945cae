"""The settings of run_classifier.py. The defaults are the paper's."""

from dataclasses import dataclass

from charbert_tf.errors import InputError
from charbert_tf.settings.base import REQUIRED, setting, with_default
from charbert_tf.settings.data import DataSettings
from charbert_tf.settings.task_table import TASKS
from charbert_tf.settings.training import EncoderTrainingSettings, TrainingSettings

_KINDS_OF_A_FLAG = {
    "negative_label": ("classification",),
    "doc_stride": ("tagging", "answering"),
    "max_answer_length": ("answering",),
    "null_score_diff_threshold": ("answering",),
}


@dataclass(frozen=True, kw_only=True)
class FinetuneSettings(DataSettings, EncoderTrainingSettings):
    task: str = setting(REQUIRED, "What to learn.", choices=tuple(TASKS), alias="task_name")
    output_dir: str = setting(
        "", "Where the run goes (output/TASK). The same command again resumes it.", may_change=True
    )
    learning_rate: float = with_default(TrainingSettings, "learning_rate", 3e-5)
    tune_embedder: str = setting(
        "auto",
        "What to train of the character CNN or wordpiece table. auto: a graft's projection, otherwise all.",
        choices=("auto", "all", "projection", "none"),
    )
    weight_decay: float = with_default(TrainingSettings, "weight_decay", 0.1)
    num_train_epochs: float = setting(15.0, "Passes over the training set.", above=0)
    max_seq_length: int | None = setting(
        None, "The most tokens read at once (128; 384 for squad; or a fine-tuned model's own).", at_least=8
    )
    do_lower_case: bool | None = setting(
        None, "Lower the case and strip accents (as the model does; else yes)."
    )
    do_train: bool = setting(True, "Train. With --nodo_train, score an existing model.")
    do_eval: bool = setting(True, "Score the dev set, and keep the epoch that does best on it.")
    do_predict: bool = setting(True, "Predict the test set, and score it if it has labels.")
    misspelling_prob: float = setting(
        0.0, "Train with this share of words misspelt, anew for each of five epochs.", at_least=0, at_most=1
    )
    negative_label: str | None = setting(None, "A class that no F1 counts, such as `none`.")
    doc_stride: int | None = setting(
        None, "Tagging and squad: tokens from one window to the next (half a window).", at_least=1
    )
    max_answer_length: int | None = setting(None, "squad: the most tokens in an answer (30).", at_least=1)
    null_score_diff_threshold: float | None = setting(
        None,
        "squad: give no answer if that outscores the best span by more than this "
        "(0 if some training questions have no answer; otherwise always answer).",
        above=-1e9,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.output_dir:
            object.__setattr__(self, "output_dir", f"output/{self.task}")
        if not (self.do_train or self.do_eval or self.do_predict):
            raise InputError("--nodo_train, --nodo_eval and --nodo_predict leave nothing to do")
        for name, kinds in _KINDS_OF_A_FLAG.items():
            if getattr(self, name) is not None and TASKS[self.task].kind not in kinds:
                raise InputError(f"--{name} has no meaning for --task={self.task}")
