"""The usable parts of a stored model. Each is built when first asked for, and all share one backbone."""

from functools import cached_property

import keras

from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.checkpoints.weights import load_weights
from charbert_tf.errors import InputError
from charbert_tf.inference.filling import MaskFiller
from charbert_tf.modeling.backbone import Backbone
from charbert_tf.tasks.embedding import Embedder
from charbert_tf.tasks.kinds import trained_predictor
from charbert_tf.tasks.predictor import Predictor
from charbert_tf.text.tokenizer import Tokenizer


class Parts:
    def __init__(self, stored: StoredModel, source: str, window: int | None = None) -> None:
        """`window` is the most tokens that the embedder reads at once."""
        self.stored, self.source = stored, source
        self._window = window or stored.trained_length or stored.config.max_position_embeddings
        stored.check_length(self._window)
        if not stored.has("backbone"):
            raise InputError(f"{source}: it holds no encoder weights")
        # Built now, so that a damaged model is refused on loading.
        self._predictor = trained_predictor(stored, source) if stored.is_fine_tuned else None
        self.backbone = self._predictor.network.backbone if self._predictor else Backbone(stored.config)
        if not self._predictor:
            load_weights(self.backbone, stored.weights, source)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.stored.do_lower_case, self.stored.wordpieces)

    @cached_property
    def embedder(self) -> Embedder:
        _require_tensorflow()
        return Embedder(self.stored, self.backbone, self._window)

    @cached_property
    def filler(self) -> MaskFiller:
        return MaskFiller(self.stored, self.source, self.embedder)

    @property
    def predictor(self) -> Predictor:
        _require_tensorflow()
        return self._predictor or trained_predictor(self.stored, self.source)  # which refuses


def _require_tensorflow() -> None:
    if (backend := keras.backend.backend()) != "tensorflow":
        raise InputError(
            f"Keras runs on {backend}, where only `backbone` and `preprocess` work; "
            "set KERAS_BACKEND=tensorflow"
        )
