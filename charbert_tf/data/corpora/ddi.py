"""Drug-drug interactions: the XML files of the DDIExtraction 2013 corpus, or BLUE's tables."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.formats import row_suffixes
from charbert_tf.data.relations import RelationScheme, read_relation_table, relation_splits
from charbert_tf.data.requests import Request
from charbert_tf.data.sample import SAMPLE_DIR
from charbert_tf.data.split_files import SPLITS, DataFiles, data_path, find_files, flagged_files
from charbert_tf.data.splits import RawSplit, SourcedExample
from charbert_tf.errors import InputError
from charbert_tf.io.archives import Member, files_on_disk, is_archive, members_of
from charbert_tf.io.download import fetch
from charbert_tf.io.xml_files import read_start_tags

log = logging.getLogger(__name__)

CORPUS_FILE = "DDICorpus-2013.zip"
CORPUS_URL = f"https://raw.githubusercontent.com/isegura/DDICorpus/819b0fa538ed83ab2a8b4f5417bba3c03249b7f3/{CORPUS_FILE}"
CORPUS_SHA256 = "87fc63e32ebce20d9841c372e0c594ec72d60882ab5621550ca73c3eaf80ab60"
CORPUS_BYTES = 1_545_162

_WHAT_TO_PASS = (
    f"pass --data_dir with {CORPUS_FILE}, its unpacked folder, a folder with BLUE's train.tsv, dev.tsv and "
    "test.tsv, or `sample` for the bundled toy data"
)

_DOCUMENT_FILE = re.compile(r".+\.xml(\.gz|\.bz2|\.xz)?", re.IGNORECASE)
_OTHER_TASK = "test for drugner task"  # has <pair> elements too, which are not part of the relation test set
_SPLIT_OF_FOLDER = {"train": "train", "dev": "dev", "test": "test", "test for ddi extraction task": "test"}

_SPAN = re.compile(r"\s*([0-9]{1,9})-([0-9]{1,9})\s*")


def _drug_pairs(request: Request) -> Iterable[tuple[int, int]]:
    return itertools.combinations(range(len(request.entities or ())), 2)


RELATIONS = RelationScheme(
    labels=("DDI-advise", "DDI-effect", "DDI-int", "DDI-mechanism", "DDI-false"),
    markers=("@DRUG$", "@DRUG-DRUG$"),
    pair_id=re.compile(r"(.+)\.s\d+\.p\d+"),
    entity_pairs=_drug_pairs,
    entity_types={"drug": re.compile(r"drug|brand|group|chem|medic", re.IGNORECASE)},
    type_pair=("drug", "drug"),
    label_prefix="ddi",
    label_aliases={"advice": "DDI-advise"},
)


def read(files: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    """Reads the corpus, packed or not, BLUE's tables or `sample`. By default, downloads the corpus."""
    if files.data_dir == "sample":
        files = replace(files, data_dir=str(SAMPLE_DIR))
    flagged, root = flagged_files(files), data_path(files)
    paths = find_files(
        files, lambda path: not is_archive(path) and path.suffix.lower() != ".xml", row_suffixes()
    )
    raw_splits = {}
    if root is None and not ("train" in flagged or (flagged and labels is not None)):
        root = _download()
    # Look for the XML corpus unless --data_dir has a training table, or flags give all three splits.
    if root is not None and ("train" not in paths or paths == flagged) and len(flagged) < len(SPLITS):
        if raw_splits := _read_corpus(root):
            paths = flagged
        elif not paths:
            raise InputError(f"{root}: found no DDI data here; {_WHAT_TO_PASS}")
    for split, path in paths.items():
        raw_splits[split] = read_relation_table(RELATIONS, path, files.columns, split)
    return relation_splits(RELATIONS, raw_splits, labels)


def _download() -> Path:
    log.info(
        "Using the DDIExtraction 2013 corpus (Herrero-Zazo et al. 2013). "
        "Its licence is CC BY-NC 4.0: non-commercial use only."
    )
    return fetch(CORPUS_URL, CORPUS_FILE, sha256=CORPUS_SHA256, size=CORPUS_BYTES, cure=_WHAT_TO_PASS)


def _read_corpus(root: Path) -> dict[str, RawSplit]:
    """Empty if there is no corpus. `root` may be an archive, or a folder above or inside the corpus."""
    is_document = _DOCUMENT_FILE.fullmatch
    unpacked = [member for member in files_on_disk(root) if is_document(member.path.name)]
    return _read_documents(root, unpacked) or _read_documents(root, members_of(root, is_document))


def _read_documents(root: Path, members: list[Member]) -> dict[str, RawSplit]:
    examples: dict[str, list[Example]] = {"train": [], "dev": [], "test": []}
    file_of_pair: dict[str, str] = {}
    splits_found = set()
    outside_splits = []
    other_task = 0
    # If the root is a folder such as `Train/DrugBank`, the split is named by the root or by its parent.
    root_folders = root.resolve().parts[-2:] if root.is_dir() else ()
    for member in sorted(members, key=lambda member: member.inner.parts):
        file, name = member.inner, str(member.path)
        split = _split_of(file.parts[:-1]) or (_split_of(root_folders) if len(file.parts) <= 3 else None)
        if split is None:
            outside_splits.append(file)
        other_task += split == _OTHER_TASK
        if split is None or split == _OTHER_TASK:
            continue
        splits_found.add(split)
        for example in _read_pairs(member.lines(), name, needs_labels=split != "test"):
            if example.id in file_of_pair:
                raise InputError(
                    f"{name}: pair {example.id} is also in {file_of_pair[example.id]}; "
                    "give a folder that holds one copy of the corpus"
                )
            file_of_pair[example.id] = name
            examples[split].append(example)

    if not splits_found:
        return {}
    if outside_splits:
        log.warning(
            "%s: XML files outside Train and Test left out: %d, first %s.",
            root,
            len(outside_splits),
            outside_splits[0],
        )
    if other_task:
        log.info("%s: documents of the DrugNER task left out: %d.", root, other_task)
    for split in sorted(splits_found):
        if not examples[split]:
            raise InputError(f"{root}: the {split} documents have no <pair>; give the DDI extraction corpus")
    if len({example.label is None for example in examples["test"]}) > 1:
        unlabelled = next(example.id for example in examples["test"] if example.label is None)
        raise InputError(
            f"{file_of_pair[unlabelled]}: pair {unlabelled} has no ddi attribute; "
            "label all test pairs or none"
        )
    return {
        split: RawSplit(
            str(root), [SourcedExample(example, f"{root}, pair {example.id}") for example in found]
        )
        for split, found in examples.items()
        if found
    }


def _split_of(folders: tuple[str, ...]) -> str | None:
    for folder in reversed(folders):
        name = folder.casefold().replace("_", " ")
        if name == _OTHER_TASK:
            return _OTHER_TASK
        if name in _SPLIT_OF_FOLDER:
            return _SPLIT_OF_FOLDER[name]
    return None


@dataclass(frozen=True)
class _Element:
    tag: str
    attributes: dict[str, str]
    place: str  # "FILE, line N"

    def required(self, attribute: str) -> str:
        if attribute not in self.attributes:
            raise InputError(f"{self.place}: <{self.tag}> has no {attribute} attribute; add it")
        return self.attributes[attribute]


def _read_pairs(lines: Iterable[tuple[int, str]], name: str, *, needs_labels: bool) -> Iterator[Example]:
    sentence = ""
    spans: dict[str, tuple[int, int]] = {}
    for index, element in enumerate(_elements(lines, name)):
        if index == 0 and element.tag != "document":
            raise InputError(
                f"{element.place}: starts with <{element.tag}> where a DDI corpus file has <document>; "
                "move other XML files out of the folder"
            )
        if element.tag == "sentence":
            sentence, spans = element.required("text"), {}
        elif element.tag == "entity":
            spans[element.required("id")] = _span(element, sentence)
        elif element.tag == "pair":
            text = RELATIONS.mask(sentence, _mention(element, "e1", spans), _mention(element, "e2", spans))
            is_labelled = needs_labels or "ddi" in element.attributes
            label = _label(element) if is_labelled else None
            yield Example(element.required("id"), text, label)


def _span(entity: _Element, sentence: str) -> tuple[int, int]:
    """A mention in several pieces (`3-9;20-25`) runs from its first start to its last end, as in BLUE."""
    offsets = entity.required("charOffset")
    matches = [_SPAN.fullmatch(piece) for piece in offsets.split(";")]
    pieces = [(int(match[1]), int(match[2]) + 1) for match in matches if match]
    if len(pieces) < len(matches) or not all(start < end <= len(sentence) for start, end in pieces):
        raise InputError(
            f"{entity.place}: charOffset {offsets!r} is not a span of this {len(sentence)}-character "
            "sentence; write START-END, counting from 0 with the end included"
        )
    start, end = min(start for start, _ in pieces), max(end for _, end in pieces)
    found = sentence[start:end]
    if len(pieces) == 1 and found.split() != entity.attributes.get("text", found).split():
        raise InputError(
            f"{entity.place}: charOffset {offsets!r} points at {found!r}, not at "
            f"{entity.attributes['text']!r}; count from 0 with the end included"
        )
    return start, end


def _mention(pair: _Element, attribute: str, spans: dict[str, tuple[int, int]]) -> tuple[int, int]:
    entity_id = pair.required(attribute)
    if entity_id not in spans:
        raise InputError(
            f"{pair.place}: {attribute}={entity_id!r} is no earlier entity of this sentence; fix the id"
        )
    return spans[entity_id]


def _label(pair: _Element) -> str:
    interacts = pair.required("ddi").strip().casefold()
    if interacts == "false":
        return RELATIONS.negative_label
    if interacts != "true":
        raise InputError(f"{pair.place}: ddi={pair.attributes['ddi']!r}; write true or false")
    if "type" not in pair.attributes:
        # The corpus has one such pair, which its brat release labels `int`: an interaction, with no detail.
        log.info("Pair %s is an interaction with no type: reading it as DDI-int.", pair.required("id"))
        return "DDI-int"
    label = RELATIONS.find_label(pair.attributes["type"])
    if label is None or label == RELATIONS.negative_label:
        raise InputError(
            f"{pair.place}: unknown type {pair.attributes['type']!r}; use advise, effect, int or mechanism"
        )
    return label


def _elements(lines: Iterable[tuple[int, str]], name: str) -> list[_Element]:
    """The start tags in order."""
    return [_Element(*tag) for tag in read_start_tags(lines, name)]
