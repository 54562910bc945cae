"""Commands in processes of their own, for tests that kill them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from charbert_tf.checkpoints.folder import read_model

_KILLED_WHILE_SAVING = """
import os, sys, safetensors.numpy
save = safetensors.numpy.save_file
def save_half(tensors, path, *more):
    save(tensors, path, *more)
    if "step-{step:09d}" in str(path):
        os.truncate(path, os.path.getsize(path) // 2)
        os.kill(os.getpid(), 9)
safetensors.numpy.save_file = save_half
"""


def killed_while_saving(step):
    return _KILLED_WHILE_SAVING.format(step=step)


def start(command, flags, first="", environment=None):
    """`first` is Python that runs before the command."""
    program = f"{first}\nfrom charbert_tf.cli.main import main\nmain()"
    arguments = [command, *(f"--{name}={value}" for name, value in flags.items())]
    return subprocess.Popen(
        [sys.executable, "-c", program, *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""} | (environment or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def outcomes(*processes):
    """The exit code and the output of each."""
    try:
        outputs = [process.communicate(timeout=240)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [(process.returncode, output) for process, output in zip(processes, outputs, strict=True)]


def assert_same_weights(run, other, but=()):
    ours, theirs = (read_model(folder / "model").weights for folder in (run, other))
    for name in theirs.keys() - set(but):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=1e-5, err_msg=name)
