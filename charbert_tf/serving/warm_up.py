"""The request that TF Serving replays on loading a model, so that no user's request is the slow first one.

The messages are those of tensorflow_serving/apis/prediction_log.proto. Their Python package pins its own
TensorFlow, so the few fields are encoded here.
"""

from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

WARM_UP_FILE = Path("assets.extra", "tf_serving_warmup_requests")
_TEXT = "The patient was given aspirin for a mild headache."


def write_warm_up(version_folder: Path, signature: str, input_names: Sequence[str]) -> None:
    tensor = tf.make_tensor_proto([_TEXT], tf.string).SerializeToString()
    model_spec = _field(1, _field(3, signature.encode()))
    inputs = b"".join(_field(2, _field(1, name.encode()) + _field(2, tensor)) for name in input_names)
    prediction_log = _field(6, _field(1, model_spec + inputs))  # predict_log, and in it the request
    (version_folder / WARM_UP_FILE).parent.mkdir()
    with tf.io.TFRecordWriter(str(version_folder / WARM_UP_FILE)) as writer:
        writer.write(prediction_log)


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field."""
    head, length = [number << 3 | 2], len(payload)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + payload
