"""Sentence splitting, for pre-training corpora and for annotated documents."""

import sentencex


def split_sentences(paragraph: str, language: str) -> list[str]:
    """The sentences in order, without surrounding whitespace. `language` is a code such as "en"."""
    return [sentence for piece in sentencex.segment(language, paragraph) if (sentence := piece.strip())]
