"""BioC in JSON: a collection, a list of collections, or one document a line."""

from collections.abc import Iterator
from typing import Any

from charbert_tf.data.documents import Document
from charbert_tf.data.formats.annotations import AnnotatedFile, checked
from charbert_tf.data.formats.bioc import read_document
from charbert_tf.data.notices import Notices

_COLLECTION_FIELDS = ("documents", "PubTator3")


def detect(file: AnnotatedFile) -> bool:
    return file.has_field(*_COLLECTION_FIELDS, "passages")


def read(file: AnnotatedFile, notices: Notices) -> Iterator[Document]:
    documents: list[dict[str, Any]] = []
    for place, record in file.records:
        listed = next((record[name] for name in _COLLECTION_FIELDS if name in record), [record])
        documents += checked(list[dict[str, Any]], listed, place)
    for number, fields in enumerate(documents, 1):
        yield read_document(fields, str(file.path), f"{file.path.name}:{number}", notices)
