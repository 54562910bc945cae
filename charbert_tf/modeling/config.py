"""A model's hyperparameters, named as in the authors' config.json."""

from dataclasses import dataclass
from typing import ClassVar

NUM_CHARACTER_IDS = 263  # padding, 256 bytes and 6 special characters


@dataclass(frozen=True)
class ModelConfig:
    """The defaults are the paper's base size."""

    model_type: ClassVar[str] = "bert"  # the encoder family, a key of `encoders.ENCODERS`
    pad_token_id: ClassVar[int] = 0  # in a model that reads wordpieces

    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: str = "gelu"
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    initializer_range: float = 0.02
    layer_norm_eps: float = 1e-12

    character_embeddings_dim: int = 16
    cnn_activation: str = "relu"
    # (width, number of filters)
    cnn_filters: tuple[tuple[int, int], ...] = (
        (1, 32), (2, 32), (3, 64), (4, 128), (5, 256), (6, 512), (7, 1024),
    )  # fmt: skip
    num_highway_layers: int = 2

    # If set, the model is an ordinary BERT: a wordpiece embedding table replaces the character CNN.
    wordpiece_vocab_size: int | None = None

    def __post_init__(self) -> None:
        # JSON has no tuples.
        object.__setattr__(self, "cnn_filters", tuple((width, count) for width, count in self.cnn_filters))

    @property
    def reads_characters(self) -> bool:
        return self.wordpiece_vocab_size is None

    @property
    def widest_filter(self) -> int:
        return max(width for width, _ in self.cnn_filters)
