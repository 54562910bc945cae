"""Tells what a prepared folder holds."""

from charbert_tf.pretraining.records import Manifest


def describe(manifest: Manifest) -> str:
    counts = manifest.counts
    unit = "wordpiece" if manifest.wordpieces else "word"
    pairs = "off"
    if counts["pairs"]:
        pairs = (
            f"{counts['pairs']:,}, {counts['random_pairs'] / counts['pairs']:.1%} random "
            f"({counts['examples'] - counts['pairs']:,} more examples have no pair)"
        )
    held_out = sum(manifest.held_out_shards.values())
    shards = len(manifest.train_shards) + len(manifest.held_out_shards)
    rows = {
        "documents": f"{counts['documents']:,} ({counts['held_out_documents']:,} held out)",
        "sentences": f"{counts['sentences']:,}",
        f"{unit}s": f"{counts['words']:,} ({counts['words_cut']:,} cut at 48 bytes)",
        "MLM vocabulary": (
            f"{counts['vocabulary_size']:,} {unit}s, coverage {counts['vocabulary_coverage']:.2%} of the "
            f"training text, unigram entropy {counts['unigram_entropy']:.3f} nats"
        ),
        "examples": f"{counts['examples'] - held_out:,} to train on, {held_out:,} held out",
        "next-sentence pairs": pairs,
        "shards": (
            f"{shards:,}, {counts['bytes'] / 1e6:,.1f} MB, "
            f"{counts['bytes'] / counts['stored_words']:.2f} bytes a stored {unit}"
        ),
        "skipped": ", ".join(f"{count:,} {what}" for what, count in counts["skipped"].items()) or "nothing",
    }
    return "\n".join(f"{name:<21}{value}" for name, value in rows.items())
