"""The commands from a corpus to a fine-tuned model: prepare, pretrain, graft and finetune."""

import logging
from pathlib import Path
from typing import Any

from charbert_tf.cli.messages import next_finetune, next_step
from charbert_tf.finetuning.run import SMALL_MODEL_ADVICE, finetune, head_choice
from charbert_tf.grafting.run import graft
from charbert_tf.pretraining.run import pretrain
from charbert_tf.settings.data import PrepareSettings
from charbert_tf.settings.training import FinetuneSettings, GraftSettings, PretrainSettings
from charbert_tf.training.run_folder import RunFolder
from data_prep.prepare import describe, prepare

log = logging.getLogger(__name__)

_LEAST_AGREEMENT = 0.7
_GRAFT_ROWS = {"held_out": "held-out words", "running_text": "running text", "misspelt": "misspelt words"}


def run_prepare(settings: PrepareSettings) -> None:
    manifest = prepare(settings)
    print(describe(manifest))
    if not manifest.held_out_shards and settings.held_out_fraction:
        log.warning("there are too few documents to hold any out; --document_sentences=N makes more")
    log.info("The records are in %s.", settings.output_dir)
    start = {"flagfile": "configs/laptop_retrain.flags", "init_checkpoint": "MODEL"}
    next_step("re-train a model", "pretrain", **start, input_file=settings.output_dir, output_dir="RUN")


def run_pretrain(settings: PretrainSettings) -> None:
    if not (results := pretrain(settings)):
        return
    for name, value in results["held_out"].items():
        print(f"held-out {name:<24}{value:.4f}")
    print(f"{'unigram entropy':<33}{results['unigram_entropy']:.4f}")
    log.info("The model is in %s/model.", settings.output_dir)
    next_finetune(settings.output_dir)


def run_graft(settings: GraftSettings) -> None:
    if not (results := graft(settings)):
        return
    fit = results["fit"]
    print(f"{'':<16}{'error':>7}{'cosine':>8}")
    for name, title in _GRAFT_ROWS.items():
        if f"{name}_error" in fit:
            print(f"{title:<16}{fit[f'{name}_error']:7.3f}{fit[f'{name}_cosine']:8.3f}")
    if errors := results.get("distillation"):
        print(f"\n{'after distillation':<40}{'clean':>7}{'misspelt':>10}")
        clean, misspelt = errors["clean_state_error"], errors["misspelt_state_error"]
        print(f"{'error of the last hidden states':<40}{clean:7.3f}{misspelt:10.3f}")
    if agreement := results.get("agreement"):
        print(_agreement_table(agreement))
        if agreement["clean"] is None:
            log.warning("neither model finds anything in the held-out text; give text that suits the task")
        elif agreement["clean"] < _LEAST_AGREEMENT:
            log.warning(
                "the graft often answers otherwise than its source, even on clean text; "
                "distil for longer (--distill_steps), on more text that suits the task"
            )
    log.info("The model is in %s/model.", settings.output_dir)
    if agreement:
        next_step("use it", "predict", init_checkpoint=settings.output_dir, input_file="TEXTS")
        return
    next_finetune(settings.output_dir)
    if not settings.distill:
        next_step(
            "make it more robust to misspellings",
            "graft --distill",
            init_checkpoint=settings.init_checkpoint,
            cnn_from=settings.output_dir,
            input_file=",".join(settings.input_file) or "TEXT",
            output_dir="RUN",
        )


def _agreement_table(agreement: dict[str, Any]) -> str:
    def cell(name: str) -> str:
        return "-" if agreement[name] is None else f"{100 * agreement[name]:.1f}"

    return (
        f"\nAgreement with the source's answers on clean text ({agreement['measure']}), on "
        f"{agreement['examples']:,} held-out texts.\n"
        f"{'':<12}{'clean':>7}{agreement['misspelling_prob']:>6.0%} misspelt\n"
        f"{'the graft':<12}{cell('clean'):>7}{cell('misspelt'):>15}\n"
        f"{'the source':<12}{'':>7}{cell('source_misspelt'):>15}"
    )


def run_finetune(settings: FinetuneSettings) -> None:
    if not (results := finetune(settings)):
        return
    for split in ("dev", "test"):
        if split in results:
            print(_score_table(split, results[split]))
    if baseline := results.get("baseline"):
        print(_baseline_table(baseline, results, head_choice(settings).entry.main_metric))
    for split, scores in results.get("raw_text", {}).items():
        print(_score_table(f"{split} from raw text", scores))
    if settings.do_train and _has_learnt_little(results.get("dev", {})):
        log.warning(
            "the model predicts at most one class correctly. Few examples need more --num_train_epochs. %s",
            SMALL_MODEL_ADVICE,
        )
    if settings.do_train:
        has_export = RunFolder(Path(settings.output_dir)).export.is_dir()
        export = f" Its SavedModel is {settings.output_dir}/export/1." if has_export else ""
        log.info("Kept epoch %d.%s", results["kept_epoch"], export)
    log.info("The scores and predictions are in %s.", settings.output_dir)
    if "dev" in results or "test" in results:
        next_step("see its errors", "report", input_dir=settings.output_dir)
    if settings.do_train:
        needs_entities = head_choice(settings).entry.task_class.needs_entities
        tagger = {"tagger": settings.tagger or "TAGGER"} if needs_entities else {}
        next_step("use it", "predict", init_checkpoint=settings.output_dir, **tagger, input_file="TEXTS")


def _baseline_table(baseline: dict[str, Any], results: dict[str, Any], metric: str) -> str:
    splits = [split for split in ("dev", "test") if split in baseline and split in results]
    lines = [f"\n{'micro F1' if metric == 'f1' else metric:<28}" + "".join(f"{s:>7}" for s in splits)]
    for name, scores in (("this model", results), (baseline["name"], baseline)):
        lines.append(f"  {name:<26}" + "".join(f"{100 * scores[split][metric]:7.1f}" for split in splits))
    return "\n".join(lines)


def _has_learnt_little(scores: dict[str, Any]) -> bool:
    recalls = [row["recall"] for row in scores.get("per_class", {}).values() if row["support"]]
    return sum(map(bool, recalls)) < min(2, len(recalls))


def _score_table(split: str, scores: dict[str, Any]) -> str:
    heading = f"{split} ({scores['examples']:,} examples)"
    width = max(24, len(heading), *(len(name) + 3 for name in scores.get("per_class", ())))
    if "per_class" not in scores:
        metrics = (f"  {name:<26}{value:8.4f}" for name, value in scores.items() if isinstance(value, float))
        return "\n".join([heading, *metrics])
    support = sum(row["support"] for row in scores["per_class"].values())
    rows = [*scores["per_class"].items(), ("micro", scores | {"support": support})]
    lines = [f"{heading:<{width}}{'precision':>10}{'recall':>8}{'F1':>8}{'support':>9}"]
    for name, row in rows:
        precision, recall, f1 = (100 * row[metric] for metric in ("precision", "recall", "f1"))
        lines.append(f"  {name:<{width - 2}}{precision:10.1f}{recall:8.1f}{f1:8.1f}{row['support']:9,}")
    totals = {"macro": scores["macro_f1"], "accuracy": scores.get("accuracy")}
    lines += [
        f"  {name:<{width + 16}}{100 * value:8.1f}" for name, value in totals.items() if value is not None
    ]
    return "\n".join(lines)
