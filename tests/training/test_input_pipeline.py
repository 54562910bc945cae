import tensorflow as tf

from charbert_tf.batching.batches import Layout
from charbert_tf.training.input_pipeline import InputPipeline


class Counting:
    drawn_spec = tf.TensorSpec([None], tf.int64)

    def draw(self, first_step):
        return ([2 * step, 2 * step + 1] for step in range(first_step, 100))

    def examples(self, drawn, step):
        return {"numbers": drawn}

    def batch(self, examples, layout):
        return examples


def test_the_pipeline_keeps_the_order_and_starts_no_autotuner():
    """The wait for the tuner's thread is a race, so timing it would not show it."""
    pipeline = InputPipeline(Counting(), tf.distribute.get_strategy(), 2, Layout(), range(3, 100))
    assert [int(next(pipeline.iterator)["numbers"][0]) for _ in range(4)] == [6, 7, 8, 9]
    assert pipeline._dataset(tf.distribute.InputContext()).options().autotune.enabled is False
