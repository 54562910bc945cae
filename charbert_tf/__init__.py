"""CharacterBERT in TensorFlow 2 and Keras 3."""
