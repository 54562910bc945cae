"""The chemical-protein task: the BioCreative VI files, or BLUE's tables."""

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import sentencex

from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.relation_schemes import CHEMPROT
from charbert_tf.data.relation_tables import read_relation_table, relation_splits
from charbert_tf.data.relations import is_chemical
from charbert_tf.data.split_files import DataFiles, data_path, flagged_files, required_files, split_of_path
from charbert_tf.data.splits import RawSplit, SourcedExample
from charbert_tf.errors import InputError
from charbert_tf.io.archives import Member, is_archive, members_of
from charbert_tf.io.tables import parse_table, split_tsv

log = logging.getLogger(__name__)

CORPUS_FILE = re.compile(r".*(abstracts|entities|relations|gold_standard).*\.tsv(\.gz|\.bz2|\.xz)?", re.I)

_HEADER_NAMES = ("pmid", "id", "type", "start", "end", "text", "group", "arg1", "arg2")
_UNSCORED_GROUP = re.compile(r"CPR:(0|1|2|7|8|10)", re.IGNORECASE)

_Missed = list[tuple[str, str]]  # the PMID and the label of each


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    is_chemical: bool


@dataclass
class Abstract:
    title: str
    text: str  # the title, a space, and the rest
    place: str
    mentions: dict[str, Mention] = field(default_factory=dict)  # by id
    relations: dict[tuple[str, str], set[str]] = field(default_factory=dict)  # by chemical's and gene's id


def read_abstracts(members: Sequence[Member], split: str) -> tuple[dict[str, Abstract], bool]:
    """The abstracts by PMID, and whether the split has gold relations."""
    files: dict[str, Member] = {}
    for member in members:
        kind = CORPUS_FILE.sub(r"\1", member.path.name).lower()
        if files.setdefault(kind, member) is not member:
            raise InputError(
                f"both {files[kind].path} and {member.path} could be the {split} set's {kind}; "
                f"choose a folder with --{split}_file"
            )
    gold = files.get("gold_standard") or files.get("relations")
    needed = ["abstracts", "entities"] + ([] if gold or split == "test" else ["gold_standard"])
    if lacking := [kind for kind in needed if kind not in files]:
        raise InputError(
            f"{members[0].path}: the {split} set has no {lacking[0]} file; put it beside this one"
        )
    abstracts = _abstracts(files["abstracts"])
    _add_mentions(files["entities"], abstracts)
    if gold:
        _add_relations(gold, abstracts, width=4 if "gold_standard" in files else 6)
    return abstracts, gold is not None


def _abstracts(file: Member) -> dict[str, Abstract]:
    abstracts: dict[str, Abstract] = {}
    for number, line in file.lines():
        place = f"{file.path}, line {number}"
        # Not read as a table, which would trim the spaces and quotes that the offsets count.
        cells = line.rstrip("\t").split("\t")
        if not line.strip() or (not abstracts and cells[0].lower() == "pmid"):
            continue
        if len(cells) != 3:
            raise InputError(f"{place}: {len(cells)} cells; give a PMID, a title and an abstract, with tabs")
        plain = [split_tsv(cell)[0] for cell in cells]
        # A title may be a quotation. Only a spreadsheet doubles quotes, or quotes the abstract too.
        if '""' in line or plain[2] != cells[2]:
            cells = plain
        if (pmid := plain[0].strip()) in abstracts:
            raise InputError(f"{place}: PMID {pmid} is also in {abstracts[pmid].place}; keep one")
        abstracts[pmid] = Abstract(cells[1], f"{cells[1]} {cells[2]}", place)
    return abstracts


def _add_mentions(file: Member, abstracts: dict[str, Abstract]) -> None:
    for abstract, (id_, kind, start, end, text), place in _rows(file, abstracts, width=6):
        if not all(re.fullmatch("[0-9]{1,9}", offset) for offset in (start, end)):
            raise InputError(f"{place}: {start!r} and {end!r} are not both offsets; give whole numbers")
        found = abstract.text[int(start) : int(end)]
        if found.strip() != text or not text:
            raise InputError(
                f"{place}: {start} to {end} is {found!r:.80}, not {text!r:.80}; "
                "count characters from the title's start, and keep the abstracts as they were released"
            )
        if id_ in abstract.mentions:
            raise InputError(f"{place}: this abstract already has an entity {id_}; keep one")
        abstract.mentions[id_] = Mention(int(start), int(end), is_chemical(kind, place))


def _add_relations(file: Member, abstracts: dict[str, Abstract], width: int) -> None:
    unscored = 0
    for abstract, (group, *_, one, other), place in _rows(file, abstracts, width):
        if _UNSCORED_GROUP.fullmatch(group):
            unscored += 1
            continue
        if (label := CHEMPROT.find_label(group)) is None or label == CHEMPROT.negative_label:
            raise InputError(f"{place}: unknown group {group[:80]!r}; use one from CPR:0 to CPR:10")
        chemical, gene = (argument.rpartition(":")[2] for argument in (one, other))
        kinds = [mention and mention.is_chemical for mention in map(abstract.mentions.get, (chemical, gene))]
        if kinds != [True, False]:
            raise InputError(
                f"{place}: {one} and {other} are not a chemical and a gene of this abstract; mend it"
            )
        abstract.relations.setdefault((chemical, gene), set()).add(label)
    if unscored:
        log.info("%s: relations of groups that are not scored, read as false: %d.", file.path, unscored)


def _rows(
    file: Member, abstracts: dict[str, Abstract], width: int
) -> Iterator[tuple[Abstract, Sequence[str], str]]:
    if not (rows := parse_table(file.lines(), str(file.path), _HEADER_NAMES).rows):
        raise InputError(f"{file.path}: holds no rows; fill it or remove it")
    for row in rows:
        place = f"{file.path}, line {row.line}"
        if len(row.cells) != width:
            raise InputError(
                f"{place}: {len(row.cells)} cells, where BioCreative's file has {width}; mend it"
            )
        if row.cells[0] not in abstracts:
            raise InputError(
                f"{place}: no abstract has the PMID {row.cells[0][:80]!r}; add it, or remove the row"
            )
        yield abstracts[row.cells[0]], row.cells[1:], place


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


def read(settings: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    root = data_path(settings)
    corpus = _by_split(members_of(root, CORPUS_FILE.fullmatch)) if root else {}
    files = flagged_files(settings) if corpus else required_files(settings)
    parts: dict[str, RawSplit] = {}
    for split, path in files.items():
        if path.is_dir() or is_archive(path) or CORPUS_FILE.fullmatch(path.name):
            members = _flagged_members(path, split)
            taken = {member.path.resolve() for member in members}
            # What a flag gives to one split is not also the split that its name says.
            corpus = {
                other: theirs
                for other, theirs in corpus.items()
                if other in files or taken.isdisjoint(member.path.resolve() for member in theirs)
            }
            corpus[split] = members
        else:
            corpus.pop(split, None)
            parts[split] = read_relation_table(CHEMPROT, path, settings, split)
    missed: dict[str, _Missed] = {}
    for split, members in corpus.items():
        parts[split], missed[split] = _read_corpus(members, split)
    splits = relation_splits(CHEMPROT, parts, labels)
    if "train" in missed and "dev" not in parts:
        held_out = {example.id.rsplit(".", 2)[0] for example in splits.dev}
        missed["dev"] = [entry for entry in missed["train"] if entry[0] in held_out]
        missed["train"] = [entry for entry in missed["train"] if entry[0] not in held_out]
    return replace(splits, missed={split: [label for _, label in found] for split, found in missed.items()})


def _by_split(members: Sequence[Member]) -> dict[str, list[Member]]:
    found: dict[str | None, list[Member]] = {}
    for member in members:
        found.setdefault(split_of_path(member.inner), []).append(member)
    if list(found) == [None]:
        return {"train": found[None]}
    if unnamed := found.get(None):
        log.info("Files whose names say no split left out: %d, first %s.", len(unnamed), unnamed[0].path)
    return {split: theirs for split, theirs in found.items() if split}


def _flagged_members(path: Path, split: str) -> list[Member]:
    if path.is_dir() or is_archive(path):
        groups = _by_split(members_of(path, CORPUS_FILE.fullmatch))
        members = next(iter(groups.values())) if len(groups) == 1 else groups.get(split)
    else:  # one of a split's files stands for them all
        beside = (other for other in sorted(path.parent.iterdir()) if CORPUS_FILE.fullmatch(other.name))
        prefix = _name_before_kind(path)
        members = [Member(other, Path(other.name)) for other in beside if _name_before_kind(other) == prefix]
    if not members:
        raise InputError(
            f"{path}: found no abstracts and entities of a {split} set here; check --{split}_file"
        )
    return members


def _name_before_kind(path: Path) -> str:
    return path.name.partition(CORPUS_FILE.sub(r"\1", path.name))[0]


def _read_corpus(members: Sequence[Member], split: str) -> tuple[RawSplit, _Missed]:
    abstracts, is_labelled = read_abstracts(members, split)
    rows: list[SourcedExample] = []
    missed: _Missed = []
    for pmid, abstract in abstracts.items():
        examples, labels = pair_examples(pmid, abstract, is_labelled)
        rows += [SourcedExample(example, abstract.place) for example in examples]
        missed += [(pmid, label) for label in labels]
    name = str(members[0].path.parent)
    if missed:
        log.info(
            "%s: gold relations across sentences, or a pair's second, to be scored as misses: %d.",
            name,
            len(missed),
        )
    return RawSplit(name, rows), missed
