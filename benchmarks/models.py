"""Our systems' models. Their weights are random, which does not affect their speed."""

import dataclasses

from benchmarks.workloads import DdiWorkload, Workload
from charbert_tf.checkpoints.folder import HeadConfig, StoredModel
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.tasks.table import TASKS


def encoder(workload: Workload, system: str) -> StoredModel:
    config = ModelConfig(**workload.config)
    if system != "wordpiece":
        return StoredModel(config, {}, do_lower_case=True)
    config = dataclasses.replace(config, wordpiece_vocab_size=len(workload.wordpieces))
    return StoredModel(config, {}, do_lower_case=True, wordpieces=workload.wordpieces)


def classifier(workload: DdiWorkload, system: str, max_seq_length: int) -> StoredModel:
    head = HeadConfig("ddi", workload.labels, max_seq_length, TASKS["ddi"].markers)
    return dataclasses.replace(encoder(workload, system), fine_tuned=head)
