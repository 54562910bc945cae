"""The files of BioCreative VI ChemProt: one table each of a split's abstracts, entities and relations."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from charbert_tf.data.documents import Entity
from charbert_tf.data.formats.annotations import AnnotatedFile
from charbert_tf.errors import InputError
from charbert_tf.io.archives import Member
from charbert_tf.io.tables import parse_table, split_tsv

log = logging.getLogger(__name__)

NEGATIVE_LABEL = "false"
CORPUS_FILE = re.compile(r".*(abstracts|entities|relations|gold_standard).*\.tsv(\.gz|\.bz2|\.xz)?", re.I)

_HEADER_NAMES = ("pmid", "id", "type", "start", "end", "text", "group", "arg1", "arg2")
_UNSCORED_GROUP = re.compile(r"CPR:(0|1|2|7|8|10)", re.IGNORECASE)
# The start of a row of entities, of relations or of abstracts.
_ROW = re.compile(r"^[0-9]+\t(T[0-9]+\t(CHEMICAL|GENE)|CPR:[0-9]|[^\t\n]+\t\S+ \S+ )", re.MULTILINE)
_GENE_TYPES = ("GENE", "GENE-Y", "GENE-N", "PROTEIN")

_LabelMatcher = Callable[[str], str | None]


@dataclass
class Abstract:
    title: str
    text: str  # the title, a space, and the rest
    place: str
    mentions: dict[str, Entity] = field(default_factory=dict)  # by id
    relations: dict[tuple[str, str], set[str]] = field(default_factory=dict)  # by chemical's and gene's id


def detect(file: AnnotatedFile) -> bool:
    """The name is not enough: `train_entities.tsv` may be a CoNLL file."""
    return bool(CORPUS_FILE.fullmatch(file.path.name) and _ROW.search(file.head))


def read_abstracts(
    members: Sequence[Member], split: str, find_label: _LabelMatcher
) -> tuple[dict[str, Abstract], bool]:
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
        _add_relations(gold, abstracts, find_label, width=4 if "gold_standard" in files else 6)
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
        is_chemical(kind, place)
        abstract.mentions[id_] = Entity(int(start), int(end), kind.strip().upper())


def is_chemical(entity_type: str | None, place: str) -> bool:
    """True for a chemical and False for a gene. Any other type is an error."""
    name = (entity_type or "").strip().upper()
    if name != "CHEMICAL" and name not in _GENE_TYPES:
        cause = f"unknown type {entity_type!r:.60}" if name else "no type"
        raise InputError(f"{place}: {cause}; use CHEMICAL, or one of {', '.join(_GENE_TYPES)}")
    return name == "CHEMICAL"


def _add_relations(
    file: Member, abstracts: dict[str, Abstract], find_label: _LabelMatcher, width: int
) -> None:
    unscored = 0
    for abstract, (group, *_, one, other), place in _rows(file, abstracts, width):
        if _UNSCORED_GROUP.fullmatch(group):
            unscored += 1
            continue
        if (label := find_label(group)) is None or label == NEGATIVE_LABEL:
            raise InputError(f"{place}: unknown group {group[:80]!r}; use one from CPR:0 to CPR:10")
        chemical, gene = (argument.rpartition(":")[2] for argument in (one, other))
        mentions = map(abstract.mentions.get, (chemical, gene))
        kinds = [mention and is_chemical(mention.type, place) for mention in mentions]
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
