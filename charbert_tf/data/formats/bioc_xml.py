"""BioC in XML. Each document is given the shape that it has in BioC's JSON."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from charbert_tf.data.documents import Document
from charbert_tf.data.formats.annotations import AnnotatedFile
from charbert_tf.data.formats.bioc import read_document
from charbert_tf.data.notices import Notices
from charbert_tf.io.xml_files import read_records

_LISTS = ("passage", "sentence", "annotation", "location", "relation", "node")


def detect(file: AnnotatedFile) -> bool:
    return file.xml_root == "collection" or (file.xml_root == "document" and "<passage" in file.head)


def read(file: AnnotatedFile, notices: Notices) -> Iterator[Document]:
    name = str(file.path)
    for number, element in enumerate(read_records(file.member.lines(), name, ("document",)), 1):
        yield read_document(_fields(element), name, f"{file.path.name}:{number}", notices)


def _fields(element: Element) -> dict[str, Any]:
    fields: dict[str, Any] = {**element.attrib, "infons": {}, **{f"{tag}s": [] for tag in _LISTS}}
    for child in element:
        if child.tag in _LISTS:
            fields[f"{child.tag}s"].append(_fields(child))
        elif child.tag == "infon":
            fields["infons"][child.get("key", "")] = (child.text or "").strip()
        elif child.tag == "text":
            fields["text"] = "".join(child.itertext())
        elif child.tag in ("id", "offset"):
            fields[child.tag] = (child.text or "").strip()
    return fields
