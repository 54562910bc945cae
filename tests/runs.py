"""For tests that stop a run in this process, and compare it with an unbroken one."""

import contextlib
import os
import signal

import numpy as np
import pytest

from charbert_tf.checkpoints.folder import read_model
from charbert_tf.training.monitor import Monitor


@contextlib.contextmanager
def terminated_at(step):
    """Sends this process a SIGTERM once a run in it has made so many updates."""
    updated = Monitor.updated

    def then_terminate(self, done, *arguments, **options):
        if done == step:
            os.kill(os.getpid(), signal.SIGTERM)
        updated(self, done, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Monitor, "updated", then_terminate)
        yield


def assert_same_weights(run, other, but=()):
    ours, theirs = (read_model(folder / "model").weights for folder in (run, other))
    for name in theirs.keys() - set(but):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=1e-5, err_msg=name)
