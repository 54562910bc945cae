"""The settings of pre-training, fine-tuning and grafting."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from charbert_tf.errors import InputError
from charbert_tf.settings.base import REQUIRED, Settings, setting, with_default
from charbert_tf.settings.data import CorpusSettings, DataSettings, MaskingSettings, MisspellingSettings
from charbert_tf.settings.inference import RuntimeSettings
from charbert_tf.tasks.table import TASKS

_HEAD_FLAGS = (
    "max_seq_length",
    "negative_label",
    "doc_stride",
    "max_answer_length",
    "null_score_diff_threshold",
    "keep_entity_names",
    "symmetric",
    "relation_scope",
    "long_texts",
)

JOIN_SECONDS = 600


@dataclass(frozen=True, kw_only=True)
class HardwareSettings(Settings):
    num_devices: int | None = setting(
        None, "GPUs to use (all). With no GPU, logical CPU devices (1).", at_least=1, may_change=True
    )
    precision: str = setting(
        "auto",
        "auto: bfloat16 on GPUs from Ampere on, float16 on Volta and Turing, otherwise float32.",
        choices=("auto", "float32", "float16", "bfloat16"),
        may_change=True,
    )
    enable_xla: bool | None = setting(
        None, "Compile with XLA (on a GPU, yes; on a CPU, the optimizer alone).", may_change=True
    )
    join_timeout: int = setting(
        JOIN_SECONDS, "On a cluster, the seconds to wait for the other workers.", at_least=1, may_change=True
    )


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(HardwareSettings):
    output_dir: str = setting(
        REQUIRED, "Where the run goes. The same command again resumes it.", may_change=True
    )
    init_checkpoint: str | None = setting(
        None,
        "The model to start from: a model folder, a run's output_dir, a checkpoint, or a Hub id[@revision].",
    )
    train_batch_size: int = setting(32, "Examples in one update, over all devices.", at_least=1)
    learning_rate: float = setting(REQUIRED, "The peak learning rate.", above=0)
    warmup_proportion: float = setting(0.1, "The share of updates spent warming up.", at_least=0, at_most=1)
    weight_decay: float = setting(0.01, "Biases and layer norms are exempt.", at_least=0)
    random_seed: int = setting(
        12345, "Seeds new weights, the data order and dropout.", at_least=0, below=2**31
    )
    save_checkpoints_steps: int = setting(1000, "Updates between checkpoints.", at_least=1, may_change=True)
    micro_batch_size: int | None = setting(
        None,
        "The most examples on a device at once; lower it if memory runs out (as many as make 4,096 tokens).",
        at_least=1,
        may_change=True,
    )
    num_accumulation_steps: int | None = setting(
        None,
        "Micro-batches per device in one update (the fewest within --micro_batch_size).",
        at_least=1,
        may_change=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if "://" in self.output_dir:
            raise InputError(f"--output_dir={self.output_dir}: a run needs a local or a mounted folder")


@dataclass(frozen=True, kw_only=True)
class EncoderTrainingSettings(TrainingSettings):
    """For runs that train the whole encoder, and so can start from scratch."""

    model: str | None = setting(None, "Train from scratch, at this size: tiny, small, base or a JSON file.")
    dropout: float | None = setting(None, "The dropout rate (the model's own).", at_least=0, below=1)
    eval_batch_size: int = setting(32, "Examples scored at once.", at_least=1, may_change=True)
    recompute_activations: bool = setting(
        False, "Gradient checkpointing: save memory by running each layer twice.", may_change=True
    )
    fast_path: bool = setting(True, "Skip repeated words and padding. It changes no output.", may_change=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model and self.init_checkpoint:
            raise InputError("--init_checkpoint brings its own size: leave out --model, or pass --model=")


@dataclass(frozen=True, kw_only=True)
class PretrainSettings(MaskingSettings, EncoderTrainingSettings):
    input_file: str = setting(REQUIRED, "The folder that `charbert prepare` wrote.", may_change=True)
    train_batch_size: int = with_default(TrainingSettings, "train_batch_size", 8192)
    learning_rate: float = with_default(TrainingSettings, "learning_rate", 6e-3)
    warmup_proportion: float = with_default(TrainingSettings, "warmup_proportion", 0.2843)
    save_checkpoints_steps: int = with_default(TrainingSettings, "save_checkpoints_steps", 200)
    num_train_steps: int = setting(3519, "The number of updates.", at_least=1)
    max_seq_length: int | None = setting(None, "Refuse records of any other length.", at_least=8)
    keep_optimizer: bool = setting(False, "Continue with the LAMB moments of the run in --init_checkpoint.")
    masks: str = setting(
        "fresh", "Draw new masks for each epoch, or use the stored ones.", choices=("fresh", "stored")
    )
    num_sampled_words: int = setting(
        8192, "The words in the sampled softmax, drawn for each update; 0 for the full softmax.", at_least=0
    )
    max_eval_steps: int = setting(
        100, "The most held-out batches scored at a checkpoint.", at_least=1, may_change=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep_optimizer and not self.init_checkpoint:
            raise InputError("--keep_optimizer needs --init_checkpoint: the output_dir of the phase before")


@dataclass(frozen=True, kw_only=True)
class FinetuneSettings(RuntimeSettings, MisspellingSettings, DataSettings, EncoderTrainingSettings):
    task: str = setting(REQUIRED, "What to learn.", choices=TASKS, alias="task_name")
    output_dir: str = setting(
        "", "Where the run goes (output/TASK). The same command again resumes it.", may_change=True
    )
    learning_rate: float = with_default(TrainingSettings, "learning_rate", 3e-5)
    head_learning_rate: float | None = setting(
        None,
        "The head's peak learning rate (1e-3 for one-pass relations; otherwise --learning_rate).",
        above=0,
    )
    embedder_learning_rate: float | None = setting(
        None,
        "The peak learning rate of the character CNN or wordpiece table (--learning_rate). "
        "Unless --tune_embedder says otherwise, all of it is then trained.",
        above=0,
    )
    tune_embedder: str = setting(
        "auto",
        "What to train of the character CNN or wordpiece table. auto: a graft's projection, otherwise all.",
        choices=("auto", "all", "projection", "none"),
    )
    weight_decay: float = with_default(TrainingSettings, "weight_decay", 0.1)
    num_train_epochs: float = setting(15.0, "Passes over the training set.", above=0)
    max_seq_length: int | None = setting(
        None,
        "The maximum sequence length (128; 384 for squad; 256 with --one_pass; 512 for relations; "
        "or a fine-tuned model's own).",
        at_least=8,
    )
    do_lower_case: bool | None = setting(
        None, "Lowercase and strip accents (as the model does; otherwise yes)."
    )
    do_train: bool = setting(True, "Train. With --nodo_train, score an existing model.")
    do_eval: bool = setting(True, "Score the dev set, and keep the epoch that does best on it.")
    train_on_dev: bool = setting(
        False, "Once the settings are chosen: train on the dev set too. The last epoch is kept."
    )
    do_predict: bool = setting(True, "Predict the test set, and score it if it has labels.")
    do_export: bool = setting(True, "Write the SavedModel, export/1.", may_change=True)
    misspelling_prob: float = setting(
        0.0,
        "Train with this share of words misspelt, differently in each of five epochs.",
        at_least=0,
        at_most=1,
    )
    baseline: bool = setting(
        True, "Classification and multilabel: also score TF-IDF with a linear SVM.", may_change=True
    )
    long_texts: str | None = setting(
        None,
        "Classification, multilabel and regression: cut a text at --max_seq_length, or read all of it in "
        "windows (cut, or as a fine-tuned model does).",
        choices=("cut", "windows"),
    )
    classifier_pooling: str | None = setting(
        None,
        "What the head of a whole text reads: [CLS], or the mean of the tokens (as the model does).",
        choices=("cls", "mean"),
    )
    negative_label: str | None = setting(None, "A class that no F1 counts, such as `none`.")
    doc_stride: int | None = setting(
        None,
        "Tokens from one window to the next (half a window; seven eighths with --long_texts=windows).",
        at_least=1,
    )
    max_answer_length: int | None = setting(None, "squad: the most tokens in an answer (30).", at_least=1)
    null_score_diff_threshold: float | None = setting(
        None,
        "squad: give no answer if that outscores the best span by more than this "
        "(0 if some training questions have no answer; otherwise always answer).",
        above=-1e9,
    )
    one_pass: bool = setting(
        False, "ddi and chemprot: encode each sentence once, and not once for each pair."
    )
    keep_entity_names: bool | None = setting(
        None, "One-pass relations: read each entity's words, and not only its type (yes, except for ddi)."
    )
    symmetric: bool | None = setting(
        None, "relations: they have no direction (if they join concepts, or are all annotated both ways)."
    )
    relation_scope: str | None = setting(
        None,
        "relations: the text that is encoded together "
        "(document if they join concepts or often cross sentences).",
        choices=("sentence", "document"),
    )
    tagger: str | None = setting(
        None,
        "Relation tasks: also score from raw text, with the entities that this model finds.",
        may_change=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.output_dir:
            object.__setattr__(self, "output_dir", f"output/{self.task}")
        if not (self.do_train or self.do_eval or self.do_predict):
            raise InputError("--nodo_train, --nodo_eval and --nodo_predict leave nothing to do")
        if self.do_train and self.runtime != "tensorflow":
            raise InputError(f"--runtime={self.runtime} cannot train; it scores a model with --nodo_train")
        self._check_misspellings()

    def _check_misspellings(self) -> None:
        if (self.misspelling_kinds or self.misspellings_file) and not self.misspelling_prob:
            raise InputError("--misspelling_kinds and --misspellings_file need a --misspelling_prob above 0")

    def head_flags(self) -> dict[str, Any]:
        """The fields of the model's HeadConfig that were set by flags."""
        return {name: value for name in _HEAD_FLAGS if (value := getattr(self, name)) is not None}


@dataclass(frozen=True, kw_only=True)
class GraftSettings(MisspellingSettings, CorpusSettings, TrainingSettings):
    init_checkpoint: str = setting(
        REQUIRED,
        "The BERT or other subword model: a Hub id, a checkpoint, a model folder or a run's output_dir.",
    )
    input_file: tuple[str, ...] = setting(
        (),
        "Text from your domain, whose words are fitted beside the BERT's own: files, folders or globs.",
        may_change=True,
    )
    max_corpus_words: int = setting(100_000, "How many of the corpus's commonest words to fit.", at_least=1)
    cnn_features: int = setting(1024, "The number of filters.", at_least=16)
    num_highway_layers: int = setting(1, "Highway layers after the filters.", at_least=0)
    misspelling_prob: float = setting(0.15, "The share of words shown misspelt.", at_least=0, at_most=1)
    num_train_steps: int = setting(800, "The number of updates.", at_least=1)
    train_batch_size: int = setting(2048, "Words in one update, over all devices.", at_least=1)
    learning_rate: float = with_default(TrainingSettings, "learning_rate", 6e-3)
    save_checkpoints_steps: int = with_default(TrainingSettings, "save_checkpoints_steps", 200)
    warmup_proportion: float = with_default(TrainingSettings, "warmup_proportion", 0.03)
    distill: bool = setting(
        False,
        "After the fit, teach the whole graft to give on misspelt text what its source gives on the clean "
        "--input_file. A fine-tuned model keeps its head.",
    )
    distill_steps: int | None = setting(
        None, "Updates of distillation (those for a million words, or eight passes if fewer).", at_least=1
    )
    distill_batch_size: int = setting(16, "Texts in one update of distillation.", at_least=1)
    distill_learning_rate: float | None = setting(
        None, "The encoder's peak learning rate in distillation (0.064 divided by the hidden size).", above=0
    )
    distill_embedder_learning_rate: float = setting(3e-4, "The CNN's peak rate in distillation.", above=0)
    distill_misspelling_prob: float = setting(
        0.3,
        "The mean share of words misspelt in distillation. Each text has from none to twice as many.",
        at_least=0,
        at_most=0.5,
    )
    cnn_from: str | None = setting(
        None, "Skip the fit, and distil from the CNN of this graft of the same model or of its base model."
    )
    tagger: str | None = setting(
        None,
        "To distil a relation model: this one finds the entities in the text (else rare words stand in).",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distill and not self.input_file:
            raise InputError("--distill needs text to learn from: give --input_file. It needs no labels")
        defaults = self.defaults()
        for name in () if self.distill else self._of_distillation():
            if getattr(self, name) != defaults[name]:
                raise InputError(f"--{name} has no meaning without --distill")

    def of_fit(self, output_dir: str) -> "GraftSettings":
        """The settings of the plain graft that distillation starts from."""
        unset = {name: self.defaults()[name] for name in self._of_distillation()}
        return dataclasses.replace(self, **unset, output_dir=output_dir)

    def _of_distillation(self) -> list[str]:
        return ["cnn_from", "tagger", *(name for name in vars(self) if name.startswith("distill"))]


@dataclass(frozen=True, kw_only=True)
class DoctorSettings(HardwareSettings):
    model: str | None = setting(
        None, "Also find this size's largest micro-batch and its speed: tiny, small, base or a JSON file."
    )
    recompute_activations: bool = setting(False, "Measure --model with gradient checkpointing.")
