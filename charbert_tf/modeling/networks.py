"""The backbone with its heads."""

import keras
from keras import ops

from charbert_tf.modeling.backbone import Backbone, by_example, take_reads
from charbert_tf.modeling.blocks import Tensor
from charbert_tf.modeling.character_cnn import CharacterCNN
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.modeling.heads import ClassifierHead, MaskedWordHead


class Pretrainer(keras.Layer):
    """Takes the backbone's inputs, `target_reads` [targets], the places of the masked words, and
    optionally the head's `sample`."""

    def __init__(self, config: ModelConfig, vocabulary_size: int, next_sentence: bool = True) -> None:
        super().__init__()
        self.backbone = Backbone(config)
        self.masked_word_head = MaskedWordHead(config, vocabulary_size)
        self.next_sentence_head = ClassifierHead(config, 2, "next_sentence_head") if next_sentence else None
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        encoded = self.backbone(inputs, training=training)
        masked = take_reads(encoded["sequence_output"], inputs["target_reads"])  # [targets, hidden]
        tied_words = None if self.backbone.config.reads_characters else self.backbone.embedder.embeddings
        logits = {"masked_lm": self.masked_word_head(masked, tied_words, inputs.get("sample"))}
        if self.next_sentence_head is not None:
            logits["next_sentence"] = self.next_sentence_head(encoded["pooled_output"])
        return logits


class Classifier(keras.Layer):
    def __init__(self, config: ModelConfig, num_labels: int) -> None:
        super().__init__()
        self.backbone = Backbone(config)
        self.head = ClassifierHead(config, num_labels, "classifier_head", config.hidden_dropout_prob)
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        pooled = self.backbone(inputs, training=training)["pooled_output"]
        return self.head(pooled, training=training)  # [examples, labels]


class TokenClassifier(Classifier):
    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        """[examples, width, labels]. What lies past an example's end means nothing."""
        logits = self.head(self.backbone(inputs, training=training)["sequence_output"], training=training)
        return by_example(logits, inputs["first_reads"])


class WordEmbedder(keras.Layer):
    """The character CNN alone. Takes a `word_table`, and `input_ids` [words] that index it."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.cnn = CharacterCNN(config, name="character_cnn")
        self.cnn.build(None)
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        vectors = ops.take(self.cnn(inputs["word_table"]), inputs["input_ids"], axis=0)
        return ops.cast(vectors, "float32")  # [words, hidden]
