"""The settings of `python -m data_prep`."""

from dataclasses import dataclass

from charbert_tf.errors import InputError
from charbert_tf.settings.base import REQUIRED, setting
from charbert_tf.settings.corpus import CorpusSettings
from charbert_tf.settings.masking import MaskingSettings


@dataclass(frozen=True, kw_only=True)
class PrepareSettings(CorpusSettings, MaskingSettings):
    input_file: tuple[str, ...] = setting(
        REQUIRED, "Corpus files, folders or globs; repeat the flag or use commas.", may_change=True
    )
    output_dir: str = setting(REQUIRED, "Where the records go.", may_change=True)
    document_sentences: int | None = setting(
        None,
        "Ignore the corpus's document breaks, and make a document of every so many sentences.",
        at_least=2,
    )
    do_lower_case: bool = setting(True, "Lower the case and strip accents.")
    max_seq_length: int = setting(128, "The most words in an example, with [CLS] and [SEP].", at_least=8)
    mlm_vocab_size: int = setting(100_000, "How many of the commonest words can be masked.", at_least=1)
    mlm_vocab_file: str | None = setting(None, "Take the MLM vocabulary from this file, a word a line.")
    vocab_file: str | None = setting(None, "A BERT's vocab.txt: write records for a wordpiece model.")
    next_sentence: bool = setting(True, "Make sentence pairs for the next-sentence objective.")
    dupe_factor: int = setting(
        1, "How many times to write the corpus, with other pairs and masks.", at_least=1
    )
    short_seq_prob: float = setting(
        0.1, "The share of examples given a random length.", at_least=0, at_most=1
    )
    held_out_fraction: float = setting(
        0.01, "The share of documents kept for evaluation.", at_least=0, at_most=0.5
    )
    shard_characters: int = setting(2_000_000, "About how much text goes into a shard.", at_least=1000)
    random_seed: int = setting(12345, "The same seed gives the same records.", at_least=0, below=2**31)
    num_workers: int | None = setting(None, "Processes to use (one a core).", at_least=1, may_change=True)
    beam_options: str | None = setting(
        None, "Run on Apache Beam, with these pipeline options: '--runner=FlinkRunner ...'.", may_change=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vocab_file and self.mlm_vocab_file:
            raise InputError(
                "a wordpiece model predicts its own pieces: give --vocab_file or --mlm_vocab_file"
            )
