"""`charbert graft`: a wordpiece BERT -> a CharacterBERT with its encoder."""

import dataclasses
import hashlib
import json
import logging
import math
from collections import Counter
from typing import Any, NamedTuple

from charbert_tf.checkpoints.folder import StoredModel, read_model
from charbert_tf.checkpoints.sources import current_fingerprint, open_model
from charbert_tf.data.examples import fingerprint
from charbert_tf.errors import InputError
from charbert_tf.grafting.agreement import agreement, task_examples
from charbert_tf.grafting.distillation import MAX_WORDS, DistillationObjective
from charbert_tf.grafting.fit import GraftingObjective, grafted_config
from charbert_tf.grafting.lexicon import Lexicon, build_lexicon
from charbert_tf.grafting.passages import Passages, read_passages
from charbert_tf.modeling.heads import HEAD
from charbert_tf.settings.training import GraftSettings
from charbert_tf.tasks.loading import load_task
from charbert_tf.text.misspellings import Misspeller
from charbert_tf.training.loop import Recipe
from charbert_tf.training.optimizers import AdamW, Muon, Schedule
from charbert_tf.training.run import TrainingRun
from data_prep.counting import count_words

log = logging.getLogger(__name__)

_DISTILLED_WORDS = 1_000_000  # by default, counting each pass
_MAX_PASSES = 8
_FEWEST_STEPS = 100
_MAX_WORDS_KEPT = 20_000_000
_ENOUGH_WORDS = 50_000
_RATE_TIMES_HIDDEN_SIZE = 0.064
_WARMUP_PROPORTION = 0.05
_LEAST_COSINE = 0.5  # of a CNN from another graft, with this model's embeddings


class _Source(NamedTuple):
    model: StoredModel
    lexicon: Lexicon
    misspeller: Misspeller
    data_sha256: str


def graft(settings: GraftSettings) -> dict[str, Any] | None:
    """The results; on a cluster, only the chief gets them."""
    run = TrainingRun(settings)
    run.hardware  # noqa: B018 (found first, because building the lexicon runs ops)
    if not settings.distill:
        source = _read(settings, run.pinned(settings.init_checkpoint))
        if head := source.model.fine_tuned:
            log.warning("%s: its %s head is dropped; --distill keeps it", settings.init_checkpoint, head.task)
        return _fit(run, settings, source)

    fit_settings = settings.of_fit(str(run.folder.path / "fit"))
    fit_run = run.part(fit_settings)
    source = _read(settings, fit_run.pinned(run.pinned(settings.init_checkpoint)))
    passages = _passages(settings, source.model)
    given = current_fingerprint(settings.cnn_from) if settings.cnn_from else ""
    data_sha256 = hashlib.sha256(
        f"{source.data_sha256} {fingerprint(*passages)} {given}".encode()
    ).hexdigest()
    if results := run.finished_results(data_sha256):
        return results
    with run.guarded():
        if settings.cnn_from:
            start, fit = _with_given_cnn(run, settings, source)
        else:
            fit = _fit(fit_run, fit_settings, source) or {}
            start = read_model(fit_run.folder.model)
        distilled = _distil(run, settings, source, start, passages, data_sha256)
        if not run.hardware.is_chief:
            return None
        results = {name: value for name, value in fit.items() if name != "evaluations"} | distilled
        run.folder.finish(results)
    return results


def _read(settings: GraftSettings, name: str) -> _Source:
    bert, misspeller = open_model(name).with_fingerprint(), settings.misspeller()
    name = settings.init_checkpoint
    if bert.wordpieces is None:
        raise InputError(
            f"{name} reads characters already; a graft starts from a wordpiece BERT or its like. "
            "To make this model more robust, fine-tune it with --misspelling_prob"
        )
    if lacking := [token for token in bert.special_tokens.never_split if token not in bert.wordpieces]:
        raise InputError(f"{name}: its vocabulary lacks {', '.join(lacking)}")
    if settings.tagger and not bert.is_fine_tuned:
        raise InputError(f"--tagger is for relation models, and {name} has no head")
    counts = count_words(settings.input_file, settings, bert.do_lower_case) if settings.input_file else None
    lexicon = build_lexicon(bert, counts or Counter(), settings.max_corpus_words)
    data = [lexicon.words, counts, *sorted(misspeller.pairs)]
    return _Source(bert, lexicon, misspeller, hashlib.sha256(json.dumps(data).encode()).hexdigest())


def _fit(run: TrainingRun, settings: GraftSettings, source: _Source) -> dict[str, Any] | None:
    if results := run.finished_results(source.data_sha256):
        return results
    bert, held_out = source.model, int(source.lexicon.held_out.sum())
    counts = {"fitted_words": len(source.lexicon.words) - held_out, "held_out_words": held_out}
    with run.guarded():
        objective = _fit_objective(run, settings, source)
        log.info(
            "Fitting a CNN of %s parameters to %s words, with %s more held out. %s",
            f"{objective.network.count_params():,}", f"{counts['fitted_words']:,}", f"{held_out:,}",
            "The MLM head is carried over." if bert.has("masked_word_head") else "The BERT has no MLM head.",
        )  # fmt: skip
        schedule = Schedule(settings.learning_rate, settings.num_train_steps, settings.warmup_proportion)
        every = settings.save_checkpoints_steps
        recipe = Recipe("Grafting", run.optimizer(Muon), schedule, evaluate_every=every, save_every=every)
        evaluations = run.train(objective, recipe, source.data_sha256, bert).evaluations
        if not run.hardware.is_chief:
            return None
        results = {"fit": _last(evaluations), **counts, "evaluations": evaluations}
        run.folder.finish(results)
    return results


def _fit_objective(
    run: TrainingRun, settings: GraftSettings, source: _Source, like: StoredModel | None = None
) -> GraftingObjective:
    config = grafted_config(source.model.config, settings.cnn_features, settings.num_highway_layers)
    if like:
        config = dataclasses.replace(
            config, cnn_filters=like.config.cnn_filters, num_highway_layers=like.config.num_highway_layers
        )
    with run.building():
        return GraftingObjective(
            source.model,
            source.lexicon,
            config,
            batch_size=settings.train_batch_size,
            misspelling_prob=0.0 if like else settings.misspelling_prob,
            seed=settings.random_seed,
            misspeller=source.misspeller,
        )


def _with_given_cnn(
    run: TrainingRun, settings: GraftSettings, source: _Source
) -> tuple[StoredModel, dict[str, Any]]:
    other, bert = open_model(settings.cnn_from or ""), source.model
    shapes = (
        {n: w.shape for n, w in m.weights.items() if "/layer_" in n or "/positions/" in n}
        for m in (other, bert)
    )
    if other.grafted and next(shapes) == next(shapes) and other.do_lower_case == bert.do_lower_case:
        objective = _fit_objective(run, settings, source, like=other)
        objective.take_cnn(other)
        with run.hardware.strategy.scope():
            fit = objective.evaluate()
        if fit["running_text_cosine"] >= _LEAST_COSINE:
            seen = bert.seen_misspellings | other.seen_misspellings
            return dataclasses.replace(objective.stored(), seen_misspellings=seen), {"fit": fit}
    raise InputError(
        f"--cnn_from={settings.cnn_from}: this is no graft of {settings.init_checkpoint}, or of the model "
        "that that was tuned from; leave the flag out"
    )


def _passages(settings: GraftSettings, bert: StoredModel) -> Passages:
    head = bert.fine_tuned if bert.is_fine_tuned else None
    tokens = min(
        head.max_seq_length if head else MAX_WORDS, bert.config.max_position_embeddings, 2 * MAX_WORDS
    )
    longest = max(1, tokens * 2 // 3 // (1 + bool(head and head.pairs)))  # punctuation takes tokens too
    wanted = (settings.distill_steps or 0) * settings.distill_batch_size * 40
    most_words = min(wanted or _DISTILLED_WORDS, _MAX_WORDS_KEPT)
    return read_passages(settings.input_file, settings, longest, max(most_words, _ENOUGH_WORDS * 2))


def _distil(
    run: TrainingRun,
    settings: GraftSettings,
    source: _Source,
    start: StoredModel,
    passages: Passages,
    data_sha256: str,
) -> dict[str, Any]:
    bert, name, batch_size = source.model, settings.init_checkpoint, settings.distill_batch_size
    if bert.is_fine_tuned:
        head = {path: value for path, value in bert.weights.items() if path.startswith(HEAD)}
        start = dataclasses.replace(start, weights=start.weights | head, fine_tuned=bert.fine_tuned)
    with run.building():
        objective = DistillationObjective(bert, start, name, seed=settings.random_seed)
    examples = task_examples(objective.task, passages, settings.tagger) if objective.task else passages
    objective.read(
        *examples,
        batch_size=batch_size,
        misspelling_prob=settings.distill_misspelling_prob,
        misspeller=source.misspeller,
    )
    words = sum(len(passage.text.split()) for passage in passages.train)
    if words < _ENOUGH_WORDS:
        log.warning(
            "the text has only %s words, so the graft will agree with its source on little else. "
            "Give %s at least, of the kind that it will read", f"{words:,}", f"{_ENOUGH_WORDS:,}",
        )  # fmt: skip
    passes = min(_MAX_PASSES, _DISTILLED_WORDS / objective.num_words)
    steps = settings.distill_steps or max(_FEWEST_STEPS, math.ceil(passes * objective.num_rows / batch_size))
    rate = settings.distill_learning_rate or _RATE_TIMES_HIDDEN_SIZE / max(bert.config.hidden_size, 64)
    recipe = Recipe(
        "Distilling",
        run.optimizer(AdamW, embedder_rate_factor=settings.distill_embedder_learning_rate / rate),
        Schedule(rate, steps, _WARMUP_PROPORTION),
        evaluate_every=max(settings.save_checkpoints_steps, math.ceil(steps / 4)),
        save_every=settings.save_checkpoints_steps,
        batch_size=batch_size,
    )
    evaluations = run.train(objective, recipe, data_sha256, bert).evaluations
    results = {"distillation": _last(evaluations), "distilled_words": words, "evaluations": evaluations}
    if bert.is_fine_tuned and run.hardware.is_chief:
        graft = load_task(read_model(run.folder.model), str(run.folder.model))
        results["agreement"] = agreement(load_task(bert, name), graft, examples.held_out)
    return results


def _last(evaluations: list[dict[str, float]]) -> dict[str, float]:
    return {name: value for scores in evaluations[-1:] for name, value in scores.items() if name != "step"}
