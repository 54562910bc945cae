import keras
import numpy as np
import pytest

from charbert_tf.training.devices import best_precision
from charbert_tf.training.optimizers import AdamW, Lamb, Muon, Schedule


def test_lamb_equals_tensorflow_addons(reference):
    expected = reference("lamb")
    weights = {
        name: keras.Variable(np.array(value, "float32"))
        for name, value in expected["initial_weights"].items()
    }
    optimizer = Lamb(expected["settings"]["learning_rate"], expected["settings"]["weight_decay"])
    for step in expected["steps"]:
        optimizer.apply(
            [np.array(step["gradients"][name], "float32") for name in weights], list(weights.values())
        )
        for name, weight in weights.items():
            np.testing.assert_allclose(weight, step["weights_after"][name], rtol=0, atol=1e-6)


def test_adamw_equals_keras_with_vectors_exempt_from_decay():
    rng = np.random.RandomState(0)
    ours, theirs = ([keras.Variable(np.ones(shape, "float32")) for shape in ((2, 3), (3,))] for _ in range(2))
    optimizers = AdamW(0.01, 0.1, epsilon=1e-12), keras.optimizers.AdamW(0.01, 0.1, epsilon=1e-12)
    optimizers[1].exclude_from_weight_decay(var_list=theirs[1:])
    for _ in range(4):
        gradients = [rng.standard_normal(weight.shape).astype("float32") for weight in ours]
        for optimizer, weights in zip(optimizers, (ours, theirs), strict=True):
            optimizer.apply(gradients, weights)
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=1e-6)


@pytest.mark.parametrize("shape", [(8, 32), (32, 8), (4, 8, 8)])
def test_muon_moves_about_equally_along_each_singular_vector_of_the_gradient(shape):
    gradient = (np.random.RandomState(0).standard_normal(shape) + 3).astype("float32")
    weight = keras.Variable(np.zeros(shape, "float32"))
    Muon(1.0).apply([gradient], [weight])
    left, sizes, right = np.linalg.svd(gradient.reshape(-1, shape[-1]), full_matrices=False)
    assert sizes[0] > 10 * sizes[-1]
    moves = left.T @ -np.array(weight).reshape(-1, shape[-1]) @ right.T / (0.5 * 32**0.5)
    np.testing.assert_allclose(moves, np.diag(np.diag(moves)), atol=1e-3)
    np.testing.assert_allclose(np.diag(moves), 1, atol=0.35)


def test_the_schedule_warms_up_and_then_falls_by_the_root():
    schedule = Schedule(2.0, 100, 0.1, power=0.5)
    assert [schedule(step) for step in (0, 4, 9, 36, 99)] == pytest.approx([0.2, 1.0, 2.0, 1.6, 0.2])


@pytest.mark.parametrize(
    ("gpus", "precision"),
    [([], "float32"), ([(6, 1)], "float32"), ([(7, 0), (8, 0)], "float16"), ([(9, 0)], "bfloat16")],
)
def test_the_precision_suits_the_oldest_gpu(gpus, precision):
    assert best_precision(gpus) == precision


def test_muon_moves_each_block_of_a_wide_layer_as_it_would_alone():
    gradient = np.random.RandomState(0).standard_normal((8, 512)).astype("float32")
    whole, half = (keras.Variable(np.zeros((8, units), "float32")) for units in (512, 256))
    Muon(1.0).apply([gradient, gradient[:, 256:]], [whole, half])
    np.testing.assert_allclose(whole[:, 256:], half, atol=1e-4)


def test_an_update_that_does_not_count_changes_nothing():
    weight, optimizer = keras.Variable(np.ones((2, 3), "float32")), Lamb(0.1)
    optimizer.apply([np.ones((2, 3), "float32")], [weight])
    before = [np.array(variable) for variable in (weight, *optimizer.variables)]
    optimizer.update_weight(
        np.full((2, 3), 5, "float32"), weight, optimizer.coefficients(0.1, is_applied=0.0)
    )
    np.testing.assert_equal([np.array(variable) for variable in (weight, *optimizer.variables)], before)
