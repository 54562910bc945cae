"""The table of commands. Each has a module of its name here, with `run(settings)`."""

from typing import NamedTuple

from charbert_tf.settings.base import Settings
from charbert_tf.settings.data import PrepareSettings
from charbert_tf.settings.inference import (
    ConvertSettings,
    DemoSettings,
    EmbedSettings,
    ExportSettings,
    FillMaskSettings,
    StreamSettings,
)
from charbert_tf.settings.study import ReportSettings, StudySettings, VocabularySettings
from charbert_tf.settings.training import FinetuneSettings, GraftSettings, PretrainSettings


class Command(NamedTuple):
    settings: type[Settings]
    summary: str
    example: str
    needs_tensorflow: bool = True


COMMANDS = {
    "demo": Command(DemoSettings, "Run the whole chain on a bundled toy sample.", "charbert demo"),
    "prepare": Command(
        PrepareSettings,
        "Turn a corpus into pre-training TFRecords.",
        "charbert prepare --input_file='corpus/*.txt' --output_dir=records/128",
    ),
    "pretrain": Command(
        PretrainSettings,
        "Pre-train on TFRecords with LAMB.",
        "charbert pretrain --flagfile=configs/phase1.flags --input_file=records --output_dir=phase1",
    ),
    "finetune": Command(
        FinetuneSettings,
        "Fine-tune on a task, score it and export it.",
        "charbert finetune --task=ddi --init_checkpoint=phase2 --output_dir=ddi",
    ),
    "graft": Command(
        GraftSettings,
        "Make a CharacterBERT from a wordpiece BERT, in minutes.",
        "charbert graft --init_checkpoint=sentence-transformers/all-MiniLM-L6-v2 --output_dir=graft",
    ),
    "predict": Command(
        StreamSettings,
        "Apply a fine-tuned model to texts.",
        "echo '@DRUG$ raises the level of @DRUG$.' | charbert predict --init_checkpoint=ddi",
    ),
    "embed": Command(
        EmbedSettings,
        "Write a vector for each word of each text.",
        "charbert embed --init_checkpoint=graft --input_file=a.txt --output_file=a.npz --layers=-1,-2",
    ),
    "fill_mask": Command(
        FillMaskSettings,
        "Give the likeliest words for each [MASK].",
        "echo 'The patient has a high [MASK].' | charbert fill_mask --init_checkpoint=phase2",
    ),
    "convert": Command(
        ConvertSettings,
        "Write any checkpoint as a model folder, or in PyTorch's layout.",
        "charbert convert --init_checkpoint=google-bert/bert-base-uncased --output_dir=bert",
    ),
    "export": Command(
        ExportSettings,
        "Write a model as a SavedModel that reads raw text.",
        "charbert export --init_checkpoint=ddi --output_dir=served/ddi",
    ),
    "study": Command(
        StudySettings,
        "Compare models over seeds and misspellings, and write a report.",
        "charbert study --task=ner --data_dir=ncbi --init_checkpoint=graft --init_checkpoint=bert "
        "--noise_levels=0,0.2,0.4 --output_dir=study",
    ),
    "report": Command(
        ReportSettings,
        "Write report.html for studies or fine-tuning runs.",
        "charbert report --input_dir=ner_study,nli_study --output_dir=report",
        needs_tensorflow=False,
    ),
    "vocabulary": Command(
        VocabularySettings,
        "Show how badly a BERT's wordpieces fit your text.",
        "charbert vocabulary --input_file='notes/*.txt' --output_dir=vocabulary",
    ),
}
