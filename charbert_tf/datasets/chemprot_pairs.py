"""One abstract -> an example for each chemical and gene that share a sentence."""

import itertools
from collections.abc import Iterator

import sentencex

from charbert_tf.datasets.chemprot_files import Abstract
from charbert_tf.datasets.examples import Example
from charbert_tf.datasets.relation_schemes import CHEMPROT


def pair_examples(pmid: str, abstract: Abstract, is_labelled: bool) -> tuple[list[Example], list[str]]:
    """Also returns the labels of the gold relations that no example stands for."""
    unused = {pair: sorted(labels) for pair, labels in abstract.relations.items()}
    examples = []
    for start, end in _sentences(abstract):
        inside = {id_: mention for id_, mention in abstract.mentions.items() if start <= mention.start < end}
        chemicals = [(id_, mention) for id_, mention in inside.items() if mention.is_chemical]
        genes = [(id_, mention) for id_, mention in inside.items() if not mention.is_chemical]
        for (chemical_id, chemical), (gene_id, gene) in itertools.product(chemicals, genes):
            labels = unused.get((chemical_id, gene_id))
            label = labels.pop(0) if labels else CHEMPROT.negative_label
            spans = [(mention.start - start, mention.end - start) for mention in (chemical, gene)]
            text = CHEMPROT.mask(abstract.text[start:end], *spans)
            examples.append(Example(f"{pmid}.{chemical_id}.{gene_id}", text, label if is_labelled else None))
    return examples, [label for labels in unused.values() for label in labels]


def _sentences(abstract: Abstract) -> Iterator[tuple[int, int]]:
    cuts = [0, end := len(abstract.title)]
    for sentence in map(str.strip, sentencex.segment("en", abstract.text[end:])):
        if sentence and (start := abstract.text.find(sentence, end)) >= 0:
            cuts.append(end := start + len(sentence))
    # The splitter can take the full stop in a name such as `E. coli gyrase` for a sentence's end.
    mentions = abstract.mentions.values()
    kept = {cut for cut in cuts if not any(mention.start < cut < mention.end for mention in mentions)}
    return itertools.pairwise(sorted(kept | {len(abstract.text)}))
