"""Prodigy's JSONL exports (`prodigy db-out`) of spans and relations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from charbert_tf.data.documents import Document
from charbert_tf.data.examples import checked_id
from charbert_tf.data.formats.annotations import AnnotatedFile, Link, checked, to_document
from charbert_tf.data.formats.offsets import Span
from charbert_tf.data.notices import Notices
from charbert_tf.errors import InputError


@dataclass
class _Span:
    """Also a token, which has only the offsets."""

    start: int | None = None
    end: int | None = None
    token_start: int | None = None
    token_end: int | None = None  # inclusive
    label: str | None = None
    text: str | None = None
    answer: str | None = None


@dataclass
class _Relation:
    head: int | None = None  # the index of a token, which for a span is its last
    child: int | None = None
    head_span: _Span | None = None
    child_span: _Span | None = None
    label: str | None = None


@dataclass
class _Task:
    spans: list[_Span] | None = None
    tokens: list[_Span | str] | None = None
    relations: list[_Relation] | None = None
    answer: str | None = None


def detect(file: AnnotatedFile) -> bool:
    return file.has_field("spans", "_input_hash", "_task_hash") or (
        file.has_field("answer") and not file.has_field("label", "entities")
    )


def read(file: AnnotatedFile, notices: Notices) -> Iterator[Document]:
    for place, record in file.records:
        task = checked(_Task, record, place)
        if (answer := _answer(task.answer, place)) != "accept":
            notices.note(f"texts with the answer `{answer}` left out", place)
            continue
        id_ = checked_id(record.get("id", record.get("_input_hash")), file.default_id(place), place)
        blank = Document(id_, file.text_of(record, place), place=place)
        yield to_document(blank, *_annotations(task, place, notices), notices)


def _answer(written: str | None, place: str) -> str:
    if (answer := (written or "accept").strip().lower()) not in ("accept", "reject", "ignore"):
        raise InputError(f"{place}: the answer is {written!r:.60}; write accept, reject or ignore")
    return answer


def _annotations(task: _Task, place: str, notices: Notices) -> tuple[list[Span], list[Link]]:
    tokens = task.tokens or []
    spans = []
    for span in task.spans or ():
        if _answer(span.answer, place) == "accept":
            spans.append(_span(span, tokens, place))
        else:
            notices.note("spans that were not accepted left out", place)
    ids = {span.id for span in spans}
    by_start, by_end = ({span.pieces[0][edge]: span for span in spans} for edge in (0, 1))

    def end_id(given: _Span | None, token: int | None) -> str:
        span = _span(given or _Span(token_start=token, token_end=token), tokens, place)
        if given is None and span.id not in ids:
            [(start, end)] = span.pieces
            span = by_end.get(end) or by_start.get(start) or span
        if span.id not in ids:  # Prodigy also lets a relation join plain tokens
            notices.note("ends of relations that are not among the spans, added as entities", place)
            spans.append(span)
            ids.add(span.id)
        return span.id

    links = [
        Link(end_id(link.head_span, link.head), end_id(link.child_span, link.child), link.label, place)
        for link in task.relations or ()
    ]
    return spans, links


def _span(span: _Span, tokens: Sequence[_Span | str], place: str) -> Span:
    def token(index: int | None) -> _Span:
        found = tokens[index] if index is not None and 0 <= index < len(tokens) else None
        return found if isinstance(found, _Span) else _Span()

    start = token(span.token_start).start if span.start is None else span.start
    end = token(span.token_end).end if span.end is None else span.end
    if start is None or end is None:
        raise InputError(
            f"{place}: a span or the end of a relation has no `start` and `end`, and names no token that has "
            "them; add them"
        )
    return Span(f"{start}-{end}", ((start, end),), span.label, place, span.text)
