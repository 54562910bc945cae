"""How words are masked, for both preparation and pre-training."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from charbert_tf.errors import InputError
from charbert_tf.settings.base import Settings, setting


@dataclass(frozen=True)
class Masking:
    max_predictions_per_seq: int
    masked_lm_prob: float = 0.15
    mask_token_prob: float = 0.8
    random_word_prob: float = 0.1
    do_whole_word_mask: bool = False

    def __post_init__(self) -> None:
        if self.mask_token_prob + self.random_word_prob > 1 + 1e-9:
            raise InputError(
                f"--mask_token_prob={self.mask_token_prob} and --random_word_prob={self.random_word_prob} "
                "add up to more than 1"
            )


@dataclass(frozen=True, kw_only=True)
class MaskingSettings(Settings):
    """Left unset, each is BERT's in preparation, and what the records were made with in pre-training."""

    masked_lm_prob: float | None = setting(None, "The share of words to predict (0.15).", above=0, at_most=1)
    max_predictions_per_seq: int | None = setting(
        None, "The most words to predict in an example (20 at length 128, 80 at 512).", at_least=1
    )
    mask_token_prob: float | None = setting(
        None, "The share of those words shown as [MASK] (0.8).", at_least=0, at_most=1
    )
    random_word_prob: float | None = setting(
        None, "The share shown as a random word (0.1). The rest are shown as they are.", at_least=0, at_most=1
    )
    do_whole_word_mask: bool | None = setting(
        None, "For wordpiece models: mask all pieces of a word at once."
    )

    def masking_flags(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(Masking)}
        return {name: value for name, value in values.items() if value is not None}

    def masking(self, max_seq_length: int, stored: dict[str, Any] | None = None) -> Masking:
        values = {field.name: stored[field.name] for field in dataclasses.fields(Masking)} if stored else {}
        if self.masked_lm_prob is not None or not stored:
            share = self.masked_lm_prob or Masking.masked_lm_prob
            values["max_predictions_per_seq"] = max(1, round(max_seq_length * share * 25 / 24))
        return Masking(**values | self.masking_flags())
