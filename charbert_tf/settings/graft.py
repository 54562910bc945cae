"""The settings of `charbert graft`."""

from dataclasses import dataclass

from charbert_tf.settings.base import REQUIRED, setting, with_default
from charbert_tf.settings.corpus import CorpusSettings
from charbert_tf.settings.training import TrainingSettings


@dataclass(frozen=True, kw_only=True)
class GraftSettings(CorpusSettings, TrainingSettings):
    init_checkpoint: str = setting(
        REQUIRED, "The wordpiece BERT: a Hub id, a foreign checkpoint, a model folder or a run's output_dir."
    )
    input_file: tuple[str, ...] = setting(
        (), "Text of your domain, whose words join the BERT's own: files, folders or globs.", may_change=True
    )
    max_corpus_words: int = setting(100_000, "How many of the corpus's commonest words to fit.", at_least=1)
    cnn_features: int = setting(1024, "The number of filters.", at_least=16)
    num_highway_layers: int = setting(1, "Highway layers after the filters.", at_least=0)
    misspelling_prob: float = setting(0.15, "The share of words shown misspelt.", at_least=0, at_most=1)
    num_train_steps: int = setting(800, "The number of updates.", at_least=1)
    train_batch_size: int = setting(2048, "Words in one update, over all devices.", at_least=1)
    learning_rate: float = with_default(TrainingSettings, "learning_rate", 6e-3)
    save_checkpoints_steps: int = with_default(TrainingSettings, "save_checkpoints_steps", 200)
    warmup_proportion: float = with_default(TrainingSettings, "warmup_proportion", 0.03)
