"""The table of encoder families. Each is one module here."""

from charbert_tf.modeling.backbone import BaseBackbone
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.modeling.encoders import bert

ENCODERS: dict[str, type[BaseBackbone]] = {
    "bert": bert.Backbone,
}


def make_backbone(config: ModelConfig) -> BaseBackbone:
    return ENCODERS[config.model_type](config)
