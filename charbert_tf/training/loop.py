"""The one training loop."""

import logging
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from charbert_tf.batching.batches import Layout
from charbert_tf.checkpoints.folder import write_model
from charbert_tf.errors import InputError
from charbert_tf.progress import Progress
from charbert_tf.settings.training import TrainingSettings
from charbert_tf.training import checkpoints
from charbert_tf.training.checkpoints import TrainState
from charbert_tf.training.devices import Hardware
from charbert_tf.training.input_pipeline import InputPipeline
from charbert_tf.training.monitor import Monitor
from charbert_tf.training.objective import Objective
from charbert_tf.training.optimizers import AdamW, Schedule
from charbert_tf.training.run_folder import RunFolder, stop_requests
from charbert_tf.training.train_step import TrainStep

log = logging.getLogger(__name__)

_ADVICE = (
    "Lower --learning_rate or lengthen --warmup_proportion, in a new --output_dir; "
    "or after half precision, go on here with --precision=float32"
)


@dataclass(frozen=True)
class Recipe:
    title: str
    optimizer: type[AdamW]
    schedule: Schedule
    evaluate_every: int
    keep_best: str | None = None  # the figure whose highest value picks the model; otherwise the last is kept
    name_evaluation: Callable[[int], str] = "Step {:,}, held out".format  # for the log, from its step
    fast_path: bool = True
    moments_from: Path | None = None  # the checkpoints of a run whose optimizer goes on here


def train(
    task: Objective, recipe: Recipe, settings: TrainingSettings, hardware: Hardware, data_sha256: str
) -> TrainState:
    """Trains from the latest checkpoint, if there is one, to the end, and writes the model.

    Call it inside `faults.guarded`.
    """
    folder, total = RunFolder(Path(settings.output_dir)), recipe.schedule.num_steps
    accumulation_steps = hardware.accumulation_steps(settings, task.max_seq_length)
    with hardware.strategy.scope():
        optimizer = recipe.optimizer(decay_rate=settings.weight_decay)
    updater = TrainStep(task, optimizer, hardware, accumulation_steps, settings.random_seed)
    position = _resume(updater, folder, recipe)
    if not hardware.all_workers_have([position.step, settings.deciding(), data_sha256, accumulation_steps]):
        raise InputError(
            "the workers differ in their flags, data or checkpoint; they must share --output_dir"
        )
    resolved = {
        "num_train_steps": total,
        "max_seq_length": task.max_seq_length,
        "num_devices": hardware.replicas,
        "num_accumulation_steps": accumulation_steps,
        "precision": hardware.precision,
        "enable_xla": hardware.xla,
    }
    if hardware.is_chief:
        folder.begin(settings, data_sha256, resolved)
    log.info(
        "%s: %s updates of %s examples on %s, in micro-batches of %d",
        recipe.title, f"{total:,}", f"{settings.train_batch_size:,}", hardware,
        -(-settings.train_batch_size // (accumulation_steps * hardware.replicas)),
    )  # fmt: skip

    layout = Layout(recipe.fast_path, task.max_seq_length if hardware.xla else None)
    feed = InputPipeline(task, hardware.strategy, accumulation_steps, layout, range(position.step, total))
    with (
        Progress(recipe.title, total, position.step) as progress,
        closing(Monitor(folder.tensorboard if hardware.is_chief else None, progress)) as monitor,
        feed.explaining_errors(),
        stop_requests() as stop,
    ):
        while position.step < total:
            learning_rate = recipe.schedule(position.step)
            figures = updater(feed.iterator, position.step, learning_rate)
            position.step += 1
            last, stopping = position.step == total, hardware.any_worker(stop.is_set())
            evaluating = last or position.step % recipe.evaluate_every == 0
            saving = evaluating or stopping or position.step % settings.save_checkpoints_steps == 0
            # Workers read at every step, so that all of them stop at the same one.
            monitor.updated(position.step, learning_rate, figures, read_now=saving or bool(hardware.cluster))
            is_saved = saving and monitor.is_loss_finite  # a good checkpoint is never replaced by a bad one
            has_diverged = monitor.has_diverged or (last and not is_saved)
            if evaluating and is_saved and hardware.is_chief and not has_diverged:
                has_diverged = not _evaluate(task, recipe, hardware, monitor, position, folder)
            if has_diverged:
                kept = _keep_last_good(task, updater, folder) if hardware.is_chief else ""
                raise InputError(
                    f"the loss or its gradients are not finite at step {position.step:,}. {kept}{_ADVICE}"
                )
            if is_saved and hardware.is_chief:
                checkpoints.save(folder.checkpoints, position, updater.state(), keep=1 if last else 2)
            if stopping:
                hardware.any_worker(True)  # the others stay until the chief has saved
                how = "and saved" if is_saved else "without saving its non-finite loss,"
                log.info("Stopped %s at step %s. The same command resumes.", how, f"{position.step:,}")
                raise KeyboardInterrupt
    if monitor.skipped:
        log.info("%d updates were skipped because their gradients overflowed.", monitor.skipped)
    return position


def kept_step(position: TrainState, recipe: Recipe) -> int:
    """The step whose weights make the run's model. Of equally good ones, the latest."""
    if not (recipe.keep_best and position.evaluations):
        return recipe.schedule.num_steps
    return int(max((scores[recipe.keep_best], scores["step"]) for scores in position.evaluations)[1])


def _evaluate(
    task: Objective,
    recipe: Recipe,
    hardware: Hardware,
    monitor: Monitor,
    position: TrainState,
    folder: RunFolder,
) -> bool:
    """Writes the model if it is the one to keep. False if it has diverged."""
    with hardware.strategy.scope():
        scores = task.evaluate()
    if not all(math.isfinite(value) for name, value in scores.items() if name.endswith(("loss", "error"))):
        return False
    if scores:
        monitor.evaluated(position.step, recipe.name_evaluation(position.step), scores)
        position.evaluations.append({"step": position.step, **scores})
    # The model before the checkpoint: if only it gets written, resuming writes it again.
    if kept_step(position, recipe) == position.step:
        write_model(task.stored(), folder.model)
    return True


def _keep_last_good(task: Objective, updater: TrainStep, folder: RunFolder) -> str:
    if not (found := checkpoints.latest(folder.checkpoints)):
        return "There is no checkpoint yet. "
    checkpoints.restore(updater.state(), found[1], folder.checkpoints)
    write_model(task.stored(), path := folder.path / "last_good_model")
    return f"The weights of step {found[0].step:,} are in {path}, for --init_checkpoint. "


def _resume(updater: TrainStep, folder: RunFolder, recipe: Recipe) -> TrainState:
    if found := checkpoints.latest(folder.checkpoints):
        position, arrays = found
        checkpoints.restore(updater.state(), arrays, folder.checkpoints)
        log.info("Resuming from step %s", f"{position.step:,}")
        return position
    if recipe.moments_from:
        if not (found := checkpoints.latest(recipe.moments_from)):
            raise InputError(f"{recipe.moments_from}: it holds no checkpoint to take the optimizer from")
        checkpoints.restore(updater.optimizer_state(), found[1], recipe.moments_from)
        log.info("Keeping the optimizer's moments from %s", recipe.moments_from)
    return TrainState()
