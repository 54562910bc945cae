"""Our contestants' models. Their weights are random, which takes the same arithmetic."""

import dataclasses

from benchmarks.work import DdiWork, Work
from charbert_tf.checkpoints.folder import HeadConfig, StoredModel
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.settings.task_table import TASKS


def encoder(work: Work, contestant: str) -> StoredModel:
    config = ModelConfig(**work.config)
    if contestant != "wordpiece":
        return StoredModel(config, {}, do_lower_case=True)
    config = dataclasses.replace(config, wordpiece_vocab_size=len(work.wordpieces))
    return StoredModel(config, {}, do_lower_case=True, wordpieces=work.wordpieces)


def classifier(work: DdiWork, contestant: str, max_seq_length: int) -> StoredModel:
    head = HeadConfig("ddi", work.labels, max_seq_length, TASKS["ddi"].markers)
    return dataclasses.replace(encoder(work, contestant), fine_tuned=head)
