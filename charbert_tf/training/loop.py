"""The one training loop."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from charbert_tf.checkpoints.folder import write_model
from charbert_tf.errors import InputError
from charbert_tf.inputs.batches import Layout
from charbert_tf.progress import Progress
from charbert_tf.settings.training import TrainingSettings
from charbert_tf.tasks.task import Task
from charbert_tf.training import snapshots
from charbert_tf.training.feed import Feed
from charbert_tf.training.hardware import Hardware
from charbert_tf.training.monitor import Monitor
from charbert_tf.training.optimizers import AdamW
from charbert_tf.training.run_folder import RunFolder
from charbert_tf.training.schedule import Schedule
from charbert_tf.training.snapshots import Position
from charbert_tf.training.updater import Updater

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    title: str
    optimizer: type[AdamW]
    schedule: Schedule
    evaluate_every: int
    keep_best: str | None = None  # the figure whose highest value picks the model; otherwise the last is kept
    fast_path: bool = True
    moments_from: Path | None = None  # the checkpoints of a run whose optimizer goes on here


def train(
    task: Task, recipe: Recipe, settings: TrainingSettings, hardware: Hardware, data_sha256: str
) -> Position:
    """Trains from the latest checkpoint, if there is one, to the end, and writes the model."""
    folder, total = RunFolder(Path(settings.output_dir)), recipe.schedule.num_steps
    accumulation_steps = hardware.accumulation_steps(settings, task.max_seq_length)
    with hardware.strategy.scope():
        optimizer = recipe.optimizer(decay_rate=settings.weight_decay)
    updater = Updater(task, optimizer, hardware, accumulation_steps, settings.random_seed)
    position = _resume(updater, folder, recipe)
    resolved = {
        "num_train_steps": total,
        "max_seq_length": task.max_seq_length,
        "num_devices": hardware.replicas,
        "num_accumulation_steps": accumulation_steps,
        "precision": hardware.precision,
        "enable_xla": hardware.xla,
    }
    folder.begin(settings, data_sha256, resolved)
    log.info(
        "%s: %s updates of %s examples on %s, in micro-batches of %d",
        recipe.title, f"{total:,}", f"{settings.train_batch_size:,}", hardware,
        -(-settings.train_batch_size // (accumulation_steps * hardware.replicas)),
    )  # fmt: skip

    layout = Layout(recipe.fast_path, task.max_seq_length if hardware.xla else None)
    feed = Feed(task, hardware.strategy, accumulation_steps, layout, range(position.step, total))
    with (
        Progress(recipe.title, total, position.step) as progress,
        closing(Monitor(folder.tensorboard, progress)) as monitor,
        feed.explaining_errors(),
        _explaining_memory(),
        _stop_requests() as stop,
    ):
        while position.step < total:
            learning_rate = recipe.schedule(position.step)
            figures = updater(feed.iterator, position.step, learning_rate)
            position.step += 1
            last, stopping = position.step == total, stop.is_set()
            evaluating = last or position.step % recipe.evaluate_every == 0
            saving = evaluating or stopping or position.step % settings.save_checkpoints_steps == 0
            monitor.updated(position.step, learning_rate, figures, read_now=saving)
            if evaluating:
                if scores := task.evaluate():
                    monitor.evaluated(position.step, scores)
                    position.evaluations.append({"step": position.step, **scores})
                # The model before the checkpoint: if only it gets written, resuming writes it again.
                if kept_step(position, recipe) == position.step:
                    write_model(task.stored(), folder.model)
            if saving:
                snapshots.save(folder.checkpoints, position, updater.state(), keep=1 if last else 2)
            if stopping:
                log.info("Stopped and saved at step %s. The same command resumes.", f"{position.step:,}")
                raise KeyboardInterrupt
    if monitor.skipped:
        log.info("%d updates were skipped because their gradients overflowed.", monitor.skipped)
    return position


def kept_step(position: Position, recipe: Recipe) -> int:
    """The step whose weights make the run's model. Of equally good ones, the latest."""
    if not (recipe.keep_best and position.evaluations):
        return recipe.schedule.num_steps
    return int(max((scores[recipe.keep_best], scores["step"]) for scores in position.evaluations)[1])


def _resume(updater: Updater, folder: RunFolder, recipe: Recipe) -> Position:
    if found := snapshots.latest(folder.checkpoints):
        position, arrays = found
        snapshots.restore(updater.state(), arrays, folder.checkpoints)
        log.info("Resuming from step %s", f"{position.step:,}")
        return position
    if recipe.moments_from:
        if not (found := snapshots.latest(recipe.moments_from)):
            raise InputError(f"{recipe.moments_from}: it holds no checkpoint to take the optimizer from")
        snapshots.restore(updater.optimizer_state(), found[1], recipe.moments_from)
        log.info("Keeping the optimizer's moments from %s", recipe.moments_from)
    return Position()


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C or SIGTERM into a request to save and stop. A second one stops at once."""
    stop = threading.Event()

    def request(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    handled = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, request) for number in handled}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _explaining_memory() -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError:
        raise InputError(
            "out of memory; lower --micro_batch_size or --eval_batch_size and run it again"
        ) from None
