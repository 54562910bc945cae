"""The model that a run starts from."""

import dataclasses

from charbert_tf.checkpoints.configs import read_size
from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.checkpoints.sources import open_model
from charbert_tf.errors import InputError
from charbert_tf.settings.training import EncoderTrainingSettings


def starting_model(
    settings: EncoderTrainingSettings,
    source: str | None,
    do_lower_case: bool | None,
    max_seq_length: int | None,
) -> StoredModel:
    """The model at `source`, or else one of the size `--model` that has no weights yet."""
    if source:
        model = open_model(source)
    else:
        model = StoredModel(read_size(settings.model or "base"), {}, do_lower_case is not False)
    if do_lower_case not in (None, model.do_lower_case):
        has, flag = ("uncased", "--do_lower_case") if model.do_lower_case else ("cased", "--nodo_lower_case")
        raise InputError(f"{source} is {has}, but the text is not; it must be read with {flag}")
    if max_seq_length:
        model.check_length(max_seq_length)
    if settings.dropout is None:
        return model
    rates = {"hidden_dropout_prob": settings.dropout, "attention_probs_dropout_prob": settings.dropout}
    return dataclasses.replace(model, config=dataclasses.replace(model.config, **rates))  # type: ignore[arg-type]
