import logging
from pathlib import Path

from charbert_tf.cli.next_step import next_step
from charbert_tf.settings.study import VocabularySettings
from charbert_tf.study.vocabulary import compare_vocabularies

log = logging.getLogger(__name__)

_ROWS = {
    "pieces a word, by occurrence": ("by_occurrence", "mean", ".2f"),
    "pieces a word, by type": ("by_type", "mean", ".2f"),
    "split or unknown, by occurrence": ("by_occurrence", "not_whole", ".1%"),
    "split or unknown, by type": ("by_type", "not_whole", ".1%"),
}


def run(settings: VocabularySettings) -> None:
    found = compare_vocabularies(settings)
    print(f"{'':<32}{'the BERT':>10}{'learned':>10}")
    for title, (weighting, figure, form) in _ROWS.items():
        print(
            f"{title:<32}"
            + "".join(f"{found[side][weighting][figure]:>10{form}}" for side in ("bert", "learned"))
        )
    rows = [("term", "count", "the BERT", "learned")]
    rows += [
        (t["word"], f"{t['count']:,}", " ".join(t["bert"]), " ".join(t["learned"]))
        for t in found["worst_split"]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for word, count, theirs, ours in rows:
        print(f"{word:<{widths[0]}}  {count:>{widths[1]}}  {theirs:<{widths[2]}}  {ours}")
    print(
        f"\nThe BERT splits {found['split_needlessly']:.1%} of your running words that the learned "
        "vocabulary keeps whole.\n"
        "On the medical text where CharacterBERT's authors found it ahead, that was about 13%."
    )
    folder = Path(settings.output_dir)
    log.info("The plot is %s, with vocabulary.json beside it.", folder / "pieces.svg")
    corpus = ",".join(settings.input_file)
    bert = "BERT" if settings.init_checkpoint.endswith(".txt") else settings.init_checkpoint
    next_step("make a CharacterBERT", "graft", init_checkpoint=bert, input_file=corpus, output_dir="RUN")
    if settings.algorithm == "wordpiece":
        pieces = folder / "vocab.txt"
        next_step(
            "pre-train on the new pieces",
            "prepare",
            vocab_file=pieces,
            input_file=corpus,
            output_dir="RECORDS",
        )
