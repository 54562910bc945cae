"""brat's standoff format: a `.txt` file with an `.ann` file beside it, or with BioNLP's `.a1` and `.a2`."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from charbert_tf.data.documents import Document
from charbert_tf.data.formats.annotations import AnnotatedFile, Link, to_document
from charbert_tf.data.formats.offsets import Span
from charbert_tf.data.notices import Notices
from charbert_tf.data.split_files import format_suffix, without_compression
from charbert_tf.errors import InputError
from charbert_tf.io.archives import Member

ANNOTATION_SUFFIXES = (".ann", ".a1", ".a2")
MAX_EQUIVALENT = 100  # entities in one equivalence, each two of which become a relation

_PIECE = r"[0-9]{1,9} +[0-9]{1,9}"
# By the first character of a line: its pattern, and an example for the error message.
_LINES = {
    "T": (re.compile(rf"(\S+)\s+(\S+) +({_PIECE}(?: ?; ?{_PIECE})*)(?:\s(.*))?"), "T1<tab>Drug 0 4<tab>Azol"),
    "R": (re.compile(r"(\S+)\s+(\S+)\s+(\S+:\S+)\s+(\S+:\S+)\s*"), "R1<tab>Treats Arg1:T1 Arg2:T2"),
    "E": (re.compile(r"(\S+)\s+[^\s:]+:(\S+)((?:\s+[^\s:]+:\S+)*)\s*"), "E1<tab>Binding:T3 Theme:T1"),
    "N": (re.compile(r"(\S+)\s+\S+\s+(\S+)\s+(\S+)(\s.*)?"), "N1<tab>Reference T1 MeSH:D1<tab>Azol"),
    "*": (re.compile(r"\*\s+(\S+)((?:\s+\S+){2,})\s*"), "*<tab>Equiv T1 T2"),
}
_ATTRIBUTE = re.compile(r"[AM]\S*[0-9]\s.*")


@dataclass
class _Annotations:
    spans: list[Span] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    triggers: dict[str, str] = field(default_factory=dict)  # by the event's id
    concepts: dict[str, list[str]] = field(default_factory=dict)  # by the entity's id


def detect(file: AnnotatedFile) -> bool:
    """A document is read through its text file, whose content can be anything."""
    is_orphan = format_suffix(file.path.name) in ANNOTATION_SUFFIXES and not _beside(file, ".txt")
    if is_orphan and any(map(_LINES["T"][0].fullmatch, file.head.split("\n"))):
        raise InputError(f"{file.path}: there is no {_stem(file)}.txt beside it; brat keeps the text there")
    return format_suffix(file.path.name) == ".txt" and bool(companions(file))


def companions(file: AnnotatedFile) -> list[Member]:
    return _beside(file, ".ann") or _beside(file, ".a1") + _beside(file, ".a2")


def read(file: AnnotatedFile, notices: Notices) -> Iterator[Document]:
    found = _Annotations()
    for member in companions(file):
        for number, line in member.lines():
            if line.strip():
                _add_line(line.lstrip(), f"{member.path}, line {number}", found, notices)
    if not found.spans:
        notices.note("texts with no annotation, read as having no entities", str(file.path))
    spans = [replace(span, concepts=",".join(found.concepts.get(span.id, ()))) for span in found.spans]
    trigger = found.triggers.get  # an event is represented by its trigger
    links = [
        replace(link, head=trigger(link.head, link.head), tail=trigger(link.tail, link.tail))
        for link in found.links
    ]
    text = "".join(line for _, line in file.member.lines(keep_ends=True))
    yield to_document(Document(_stem(file), text, place=str(file.path)), spans, links, notices)


def _add_line(line: str, place: str, found: _Annotations, notices: Notices) -> None:
    if line[0] == "#" or _ATTRIBUTE.fullmatch(line):
        notices.note(f"{'notes' if line[0] == '#' else 'attributes'}, which are not used", place)
        return
    pattern, example = _LINES.get(line[0], _LINES["T"])
    if line[0] not in _LINES or not (match := pattern.fullmatch(line)):
        raise InputError(f"{place}: {line!r:.80} is not a brat annotation; write it like {example}")
    if line[0] == "T":
        pieces = tuple((int(start), int(end)) for start, end in map(str.split, match[3].split(";")))
        found.spans.append(Span(match[1], pieces, match[2], place, match[4]))
    elif line[0] == "R":
        arguments = [match[3].rpartition(":"), match[4].rpartition(":")]
        if [role.lower() for role, _, _ in arguments] == ["arg2", "arg1"]:
            arguments.reverse()
        found.links.append(Link(arguments[0][2], arguments[1][2], match[2], place))
    elif line[0] == "E":
        notices.note("events, read as a relation from the trigger to each argument", place)
        found.triggers[match[1]] = match[2]
        for role, _, id_ in (argument.rpartition(":") for argument in match[3].split()):
            found.links.append(Link(match[2], id_, role.rstrip("0123456789"), place))  # Theme2 is a Theme
    elif line[0] == "N":
        found.concepts.setdefault(match[2], []).append(match[3])
    elif len(ids := match[2].split()) > MAX_EQUIVALENT:
        raise InputError(f"{place}: an equivalence of over {MAX_EQUIVALENT} entities; divide or remove it")
    else:
        notices.note("equivalences, read as a relation between each two of their entities", place)
        found.links += [
            Link(a, b, match[1], place, is_symmetric=True) for a, b in itertools.combinations(ids, 2)
        ]


def _stem(file: AnnotatedFile) -> str:
    return without_compression(file.path.name).rpartition(".")[0]


def _beside(file: AnnotatedFile, suffix: str) -> list[Member]:
    """The file with this one's name and `suffix`, if there is one."""
    endings = itertools.product((suffix, suffix.upper()), ("", ".gz", ".bz2", ".xz"))
    paths = (file.path.with_name(_stem(file) + kind + packing) for kind, packing in endings)
    return list(itertools.islice((file.siblings[path] for path in paths if path in file.siblings), 1))
