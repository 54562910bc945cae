"""Makes the examples of --task=relations and --task=ner from annotated documents."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from charbert_tf.data.document_splits import with_dev_set
from charbert_tf.data.documents import Document, DocumentSet, Relation
from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.labels import LabelMatcher, distinct_labels, label_matcher
from charbert_tf.data.notices import Notices
from charbert_tf.data.span_tags import tag_document
from charbert_tf.data.split_files import SPLITS
from charbert_tf.data.tag_schemes import UNTYPED, entity_type, tags_of_types
from charbert_tf.errors import InputError

log = logging.getLogger(__name__)

NO_RELATION = "none"

# `negative` and `other` are not here, because they are real labels in some corpora.
_NEGATIVE = re.compile(r"none|(ddi.)?false|n/?a|nil|null|no|no.?rel(ation)?|(not.?|un)related", re.IGNORECASE)
_UNSEEN = "which training does not have, scored as missed"


def relation_splits(corpus: Mapping[str, DocumentSet], labels: Sequence[str] | None) -> Splits:
    """An example for each document, with its positive relations. The last label means "no relation"."""
    if labels is None and "train" in corpus:
        _require_relations(corpus["train"])
    corpus = with_dev_set(corpus, needs_training=labels is None)
    _check_one_level(corpus)
    if labels is None:
        labels = [*distinct_labels(_require_relations(corpus["train"])), NO_RELATION]
    match = label_matcher(labels)
    examples = {split: _relation_examples(found, split, match) for split, found in corpus.items()}
    train, dev, test = (examples.get(split, []) for split in SPLITS)
    return Splits(train, dev, test, tuple(labels))


def _require_relations(train: DocumentSet) -> list[tuple[str, str]]:
    """The label and the place of each positive relation."""
    found = [(r.label or "", d.place) for d in train.documents for r in d.relations if not _is_negative(r)]
    if not found:
        raise InputError(
            f"{train.name}: the training documents have no relations; add some (Label Studio exports them "
            "in JSON but not in JSON-MIN), or use --task=ner to learn the entities"
        )
    return found


def _is_negative(relation: Relation) -> bool:
    return bool(_NEGATIVE.fullmatch(relation.label or ""))


def _check_one_level(corpus: Mapping[str, DocumentSet]) -> None:
    documents = (document for found in corpus.values() for document in found.documents)
    places = {
        type(relation.head): document.place for document in documents for relation in document.relations
    }
    if len(places) > 1:
        raise InputError(
            f"{places[str]} has a relation between concepts, but {places[int]} has one between mentions; "
            "a model learns one kind, so give files of one kind"
        )


def _relation_examples(found: DocumentSet, split: str, match: LabelMatcher) -> list[Example]:
    has_labels = any(r.label is not None for document in found.documents for r in document.relations)
    if not has_labels and split == "dev":
        log.warning("%s: the dev set has no relations, so every epoch will score 0 on it.", found.name)
    elif not has_labels and split == "test":
        log.info("%s: the test set has no relations, so it gets predictions and no score.", found.name)
    notices = Notices()
    examples = []
    for document in found.documents:
        relations = []
        for relation in document.relations if has_labels else ():
            if _is_negative(relation):
                notices.note(f"pairs labelled {relation.label!r}, read as no relation", document.place)
                continue
            if (label := match(relation.label or "")) is None:
                notices.warn(f"relations labelled {relation.label!r:.60}, {_UNSEEN}", document.place)
            relations.append(replace(relation, label=label or relation.label))
        entities = tuple(e if e.type else replace(e, type=UNTYPED) for e in document.entities)
        gold = tuple(relations) if has_labels or split != "test" else None
        examples.append(Example(document.id, document.text, entities=entities, relations=gold))
    notices.report(f"The {split} set")
    return examples


def entity_splits(corpus: Mapping[str, DocumentSet], labels: Sequence[str] | None) -> Splits:
    """An example for each sentence. `missed` has the type of each dev or test entity that the tags lack."""
    corpus = with_dev_set(corpus, needs_training=labels is None)
    has_types = any(e.type for found in corpus.values() for d in found.documents for e in d.entities)
    default_type = None if has_types else UNTYPED
    if labels is None:
        train = corpus["train"]
        types = [
            (kind, d.place) for d in train.documents for e in d.entities if (kind := e.type or default_type)
        ]
        if not types:
            raise InputError(f"{train.name}: the training documents have no entities; add some")
        labels = tags_of_types(distinct_labels(types))
    match = label_matcher(sorted(filter(None, set(map(entity_type, labels)))))
    examples: dict[str, list[Example]] = {split: [] for split in SPLITS}
    missed: dict[str, list[str]] = {}
    for split, found in corpus.items():
        sentences, lost = _tag_split(found, split, match, default_type)
        if split == "test" and not any(document.entities for document in found.documents):
            log.info("%s: the test set has no entities, so it gets predictions and no score.", found.name)
            sentences = [replace(sentence, tags=None) for sentence in sentences]
        elif split != "train":
            missed[split] = lost
        examples[split] = sentences
    return Splits(examples["train"], examples["dev"], examples["test"], tuple(labels), missed)


def _tag_split(
    found: DocumentSet, split: str, match: LabelMatcher, default_type: str | None
) -> tuple[list[Example], list[str]]:
    """Also returns the types of the entities that are not tagged exactly."""
    notices = Notices()
    fate = "approximated where their words are free" if split == "train" else "scored as missed"
    sentences, lost = [], []
    for document in found.documents:
        known, unknown = _with_known_types(document, match, default_type, notices)
        tagged = tag_document(known, approximate=split == "train")
        sentences += tagged.sentences
        lost += unknown + [entity.type or UNTYPED for entity, _ in tagged.inexact]
        for _, cause in tagged.inexact:
            notices.note(f"entities that {cause}, {fate}", document.place)
    notices.report(f"The {split} set")
    if not sentences:
        raise InputError(f"{found.name}: the {split} documents have no words; fill them")
    return sentences, lost


def _with_known_types(
    document: Document, match: LabelMatcher, default_type: str | None, notices: Notices
) -> tuple[Document, list[str]]:
    """The document with the entities that the model has a tag for, and the types of the others."""
    known, unknown = [], []
    for entity in document.entities:
        if (written := entity.type or default_type) is None:
            notices.warn("entities with no type left out", document.place)
        elif kind := match(written):
            known.append(replace(entity, type=kind))
        else:
            notices.warn(f"entities of the type {written!r:.60}, {_UNSEEN}", document.place)
            unknown.append(written)
    return replace(document, entities=tuple(known)), unknown
