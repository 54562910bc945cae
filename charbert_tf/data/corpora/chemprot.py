"""Chemical-protein relations: the BioCreative VI files, or BLUE's tables."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.formats import row_suffixes
from charbert_tf.data.relations import RelationScheme, read_relation_table, relation_splits
from charbert_tf.data.requests import Request
from charbert_tf.data.split_files import DataFiles, data_path, flagged_files, required_files, split_of_path
from charbert_tf.data.splits import RawSplit, SourcedExample
from charbert_tf.errors import InputError
from charbert_tf.io.archives import Member, is_archive, members_of
from charbert_tf.io.tables import parse_table, split_tsv
from charbert_tf.text.sentences import split_sentences

log = logging.getLogger(__name__)

CORPUS_FILE = re.compile(r".*(abstracts|entities|relations|gold_standard).*\.tsv(\.gz|\.bz2|\.xz)?", re.I)

_HEADER_NAMES = ("pmid", "id", "type", "start", "end", "text", "group", "arg1", "arg2")
_UNSCORED_GROUP = re.compile(r"CPR:(0|1|2|7|8|10)", re.IGNORECASE)
_GENE_TYPES = ("GENE", "GENE-Y", "GENE-N", "PROTEIN")

_Missed = list[tuple[str, str]]  # the PMID and the label of each gold relation that has no example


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


def _chemical_gene_pairs(request: Request) -> Iterable[tuple[int, int]]:
    is_chemical = [
        _is_chemical(entity.type, f"{request.place}, entity {number}")
        for number, entity in enumerate(request.entities or (), 1)
    ]
    chemicals = [index for index, chemical in enumerate(is_chemical) if chemical]
    genes = [index for index, chemical in enumerate(is_chemical) if not chemical]
    return itertools.product(chemicals, genes)


# BLUE chooses a marker by the mention's position, not its type. We do too, so one model reads both forms.
RELATIONS = RelationScheme(
    labels=("CPR:3", "CPR:4", "CPR:5", "CPR:6", "CPR:9", "false"),
    markers=("@CHEMICAL$", "@GENE$", "@CHEM-GENE$"),
    pair_id=re.compile(r"(.+)\.T\d+\.T\d+"),
    entity_pairs=_chemical_gene_pairs,
    entity_types={"chemical": re.compile("chem|drug", re.I), "gene": re.compile("gene|prot", re.I)},
    type_pair=("chemical", "gene"),
)


def read(files: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    root = data_path(files)
    corpus = _by_split(members_of(root, CORPUS_FILE.fullmatch)) if root else {}
    paths = flagged_files(files) if corpus else required_files(files, suffixes=row_suffixes())
    raw_splits: dict[str, RawSplit] = {}
    for split, path in paths.items():
        if path.is_dir() or is_archive(path) or CORPUS_FILE.fullmatch(path.name):
            members = _flagged_members(path, split)
            taken = {member.path.resolve() for member in members}
            # Files that a flag assigns to one split are not also used for the split in their name.
            corpus = {
                other: theirs
                for other, theirs in corpus.items()
                if other in paths or taken.isdisjoint(member.path.resolve() for member in theirs)
            }
            corpus[split] = members
        else:
            corpus.pop(split, None)
            raw_splits[split] = read_relation_table(RELATIONS, path, files.columns, split)
    missed: dict[str, _Missed] = {}
    for split, members in corpus.items():
        raw_splits[split], missed[split] = _read_corpus(members, split)
    splits = relation_splits(RELATIONS, raw_splits, labels)
    # A missed relation follows its abstract into the held-out dev set.
    if "train" in missed and "dev" not in raw_splits:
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
        log.info("Files with no split in their name left out: %d, first %s.", len(unnamed), unnamed[0].path)
    return {split: theirs for split, theirs in found.items() if split}


def _flagged_members(path: Path, split: str) -> list[Member]:
    if path.is_dir() or is_archive(path):
        groups = _by_split(members_of(path, CORPUS_FILE.fullmatch))
        members = next(iter(groups.values())) if len(groups) == 1 else groups.get(split)
    else:  # the flag names one of the split's files, and the others are beside it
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
    abstracts, is_labelled = _read_abstracts(members, split)
    rows: list[SourcedExample] = []
    missed: _Missed = []
    for pmid, abstract in abstracts.items():
        examples, labels = _pair_examples(pmid, abstract, is_labelled)
        rows += [SourcedExample(example, abstract.place) for example in examples]
        missed += [(pmid, label) for label in labels]
    name = str(members[0].path.parent)
    if missed:
        log.info(
            "%s: gold relations that cross sentences or are a pair's second label, scored as missed: %d.",
            name,
            len(missed),
        )
    return RawSplit(name, rows), missed


def _read_abstracts(members: Sequence[Member], split: str) -> tuple[dict[str, Abstract], bool]:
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
        # A title may really be in quotes. Doubled quotes or a quoted abstract come from a spreadsheet.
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
        abstract.mentions[id_] = Mention(int(start), int(end), _is_chemical(kind, place))


def _is_chemical(entity_type: str | None, place: str) -> bool:
    """True for a chemical and False for a gene. Any other type is an error."""
    name = (entity_type or "").strip().upper()
    if name != "CHEMICAL" and name not in _GENE_TYPES:
        cause = f"unknown type {entity_type!r:.60}" if name else "no type"
        raise InputError(f"{place}: {cause}; use CHEMICAL, or one of {', '.join(_GENE_TYPES)}")
    return name == "CHEMICAL"


def _add_relations(file: Member, abstracts: dict[str, Abstract], width: int) -> None:
    unscored = 0
    for abstract, (group, *_, one, other), place in _rows(file, abstracts, width):
        if _UNSCORED_GROUP.fullmatch(group):
            unscored += 1
            continue
        if (label := RELATIONS.find_label(group)) is None or label == RELATIONS.negative_label:
            raise InputError(f"{place}: unknown group {group[:80]!r}; use one from CPR:0 to CPR:10")
        chemical, gene = (argument.rpartition(":")[2] for argument in (one, other))
        kinds = [mention and mention.is_chemical for mention in map(abstract.mentions.get, (chemical, gene))]
        if kinds != [True, False]:
            raise InputError(
                f"{place}: {one} and {other} are not a chemical and a gene of this abstract; fix the ids"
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
                f"{place}: {len(row.cells)} cells, where BioCreative's file has {width}; fix the row"
            )
        if row.cells[0] not in abstracts:
            raise InputError(
                f"{place}: no abstract has the PMID {row.cells[0][:80]!r}; add it, or remove the row"
            )
        yield abstracts[row.cells[0]], row.cells[1:], place


def _pair_examples(pmid: str, abstract: Abstract, is_labelled: bool) -> tuple[list[Example], list[str]]:
    """Also returns the labels of the gold relations that have no example."""
    unused = {pair: sorted(labels) for pair, labels in abstract.relations.items()}
    examples = []
    for start, end in _sentences(abstract):
        inside = {id_: mention for id_, mention in abstract.mentions.items() if start <= mention.start < end}
        chemicals = [(id_, mention) for id_, mention in inside.items() if mention.is_chemical]
        genes = [(id_, mention) for id_, mention in inside.items() if not mention.is_chemical]
        for (chemical_id, chemical), (gene_id, gene) in itertools.product(chemicals, genes):
            labels = unused.get((chemical_id, gene_id))
            label = labels.pop(0) if labels else RELATIONS.negative_label
            spans = [(mention.start - start, mention.end - start) for mention in (chemical, gene)]
            text = RELATIONS.mask(abstract.text[start:end], *spans)
            examples.append(Example(f"{pmid}.{chemical_id}.{gene_id}", text, label if is_labelled else None))
    return examples, [label for labels in unused.values() for label in labels]


def _sentences(abstract: Abstract) -> Iterator[tuple[int, int]]:
    cuts = [0, end := len(abstract.title)]
    for sentence in split_sentences(abstract.text[end:], "en"):
        if (start := abstract.text.find(sentence, end)) >= 0:
            cuts.append(end := start + len(sentence))
    # The splitter can take the full stop in a name such as `E. coli gyrase` for a sentence's end.
    mentions = abstract.mentions.values()
    kept = {cut for cut in cuts if not any(mention.start < cut < mention.end for mention in mentions)}
    return itertools.pairwise(sorted(kept | {len(abstract.text)}))
