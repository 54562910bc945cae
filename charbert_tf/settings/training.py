"""The settings that every kind of training shares."""

from dataclasses import dataclass

from charbert_tf.errors import InputError
from charbert_tf.settings.base import REQUIRED, Settings, setting


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(Settings):
    output_dir: str = setting(
        REQUIRED, "Where the run goes. The same command again resumes it.", may_change=True
    )
    init_checkpoint: str | None = setting(
        None, "The model to start from: a model folder, a run's output_dir, a foreign checkpoint or a Hub id."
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
        "The most examples on a device at once; lower it if memory runs out (4,096 words' worth).",
        at_least=1,
        may_change=True,
    )
    num_accumulation_steps: int | None = setting(
        None,
        "Micro-batches a device in one update (the fewest within --micro_batch_size).",
        at_least=1,
        may_change=True,
    )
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if "://" in self.output_dir:
            raise InputError(f"--output_dir={self.output_dir}: a run needs a local or a mounted folder")


@dataclass(frozen=True, kw_only=True)
class EncoderTrainingSettings(TrainingSettings):
    """For runs that train the whole encoder, and so can start from nothing."""

    model: str | None = setting(None, "Start from nothing, at this size: tiny, small, base or a JSON file.")
    dropout: float | None = setting(None, "The dropout rate (the model's own).", at_least=0, below=1)
    eval_batch_size: int = setting(32, "Examples scored at once.", at_least=1, may_change=True)
    recompute_activations: bool = setting(
        False, "Save memory by running each layer again for its gradients.", may_change=True
    )
    fast_path: bool = setting(True, "Skip repeated words and padding. It changes no output.", may_change=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model and self.init_checkpoint:
            raise InputError("--init_checkpoint brings its own size: leave out --model, or pass --model=")
