"""Runs commands in other processes, for tests that kill them or need several."""

import gc
import multiprocessing
import multiprocessing.forkserver
import os
import sys

import pytest

from charbert_tf.cli import main
from tests.graphs import trace_quickly, use_grappler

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


def _run(arguments, first, environment, grappler, log):
    gc.freeze()
    os.environ.update({"CUDA_VISIBLE_DEVICES": ""} | environment)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    use_grappler(grappler)
    trace_quickly()
    exec(first, {})
    sys.exit(main.run(arguments))


@pytest.fixture(scope="session")
def start(tmp_path_factory):
    """Starts a command. Each process is forked from a server that has imported TensorFlow but run no op."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tensorflow", "tensorflow_text", "keras"])

    def start_command(command, flags, first="", environment=None, grappler=False):
        """`first` is Python that runs before the command."""
        arguments = [command, *(f"--{name}={value}" for name, value in flags.items())]
        log = tmp_path_factory.mktemp("process") / "log"
        process = context.Process(target=_run, args=(arguments, first, environment or {}, grappler, log))
        process.start()
        return process, log

    yield start_command
    multiprocessing.forkserver._forkserver._stop()  # frees its memory; there is no public way


def outcomes(*started):
    """The exit code and the output of each."""
    try:
        for process, _ in started:
            process.join(timeout=240)
        return [(process.exitcode, log.read_text()) for process, log in started]
    finally:
        for process, _ in started:
            process.kill()
