import logging
from typing import Any

from charbert_tf.cli.next_step import next_step
from charbert_tf.finetuning.run import SMALL_MODEL_ADVICE, finetune
from charbert_tf.settings.training import FinetuneSettings

log = logging.getLogger(__name__)


def run(settings: FinetuneSettings) -> None:
    if not (results := finetune(settings)):
        return
    for split in ("dev", "test"):
        if split in results:
            print(_table(split, results[split]))
    if settings.do_train and _has_learnt_little(results.get("dev", {})):
        log.warning(
            "it finds one class at most. Few examples need more --num_train_epochs. %s", SMALL_MODEL_ADVICE
        )
    if settings.do_train:
        log.info("Kept epoch %d. Its SavedModel is %s/export/1.", results["kept_epoch"], settings.output_dir)
    log.info("The scores and predictions are in %s.", settings.output_dir)
    if "dev" in results or "test" in results:
        next_step("see its errors", "report", input_dir=settings.output_dir)
    if settings.do_train:
        next_step("use it", "predict", init_checkpoint=settings.output_dir, input_file="TEXTS")


def _has_learnt_little(scores: dict[str, Any]) -> bool:
    recalls = [row["recall"] for row in scores.get("per_class", {}).values() if row["support"]]
    return sum(map(bool, recalls)) < min(2, len(recalls))


def _table(split: str, scores: dict[str, Any]) -> str:
    heading = f"{split} ({scores['examples']:,} examples)"
    if "per_class" not in scores:
        figures = (f"  {name:<26}{value:8.4f}" for name, value in scores.items() if isinstance(value, float))
        return "\n".join([heading, *figures])
    support = sum(row["support"] for row in scores["per_class"].values())
    rows = [*scores["per_class"].items(), ("micro", scores | {"support": support})]
    lines = [f"{heading:<24}{'precision':>10}{'recall':>8}{'F1':>8}{'support':>9}"]
    for name, row in rows:
        precision, recall, f1 = (100 * row[figure] for figure in ("precision", "recall", "f1"))
        lines.append(f"  {name:<22}{precision:10.1f}{recall:8.1f}{f1:8.1f}{row['support']:9,}")
    totals = {"macro": scores["macro_f1"], "accuracy": scores.get("accuracy")}
    lines += [f"  {name:<40}{100 * value:8.1f}" for name, value in totals.items() if value is not None]
    return "\n".join(lines)
