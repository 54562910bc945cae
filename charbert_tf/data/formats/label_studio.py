"""Label Studio's JSON and JSON-MIN exports of labelled text. JSON-MIN has no relations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from charbert_tf.data.documents import Document
from charbert_tf.data.examples import checked_id
from charbert_tf.data.formats.annotations import AnnotatedFile, Link, checked, to_document
from charbert_tf.data.formats.offsets import Span
from charbert_tf.data.notices import Notices
from charbert_tf.errors import InputError

_MIN_FIELDS = ("annotation_id", "annotator", "lead_time", "created_at", "updated_at")  # beside the data


@dataclass
class _Region:
    start: int
    end: int
    text: str | None = None
    labels: list[str] | None = None


@dataclass
class _Result:
    type: str
    id: str | int | None = None
    value: Any = None
    from_id: str | int | None = None
    to_id: str | int | None = None
    direction: str | None = None
    labels: list[str] | None = None


@dataclass
class _Annotation:
    result: list[_Result] | None = None
    was_cancelled: bool | None = None
    skipped: bool | None = None  # its name before version 1.0
    ground_truth: bool | None = None
    updated_at: str | None = None


@dataclass
class _FullTask:
    data: dict[str, Any]
    annotations: list[_Annotation] | None = None
    completions: list[_Annotation] | None = None  # their name before version 1.0


class _Task(NamedTuple):
    id: str
    place: str
    data: dict[str, Any]
    spans: list[Span] | None  # None if nobody annotated it
    links: list[Link]


_Content = tuple[dict[str, Any], list[Span] | None, list[Link]]  # the last three fields of a _Task


def detect(file: AnnotatedFile) -> bool:
    return file.has_field("annotation_id") or any(
        isinstance(record.get("data"), dict) or any(map(_are_regions, record.values()))
        for _, record in file.records
    )


def read(file: AnnotatedFile, notices: Notices) -> Iterator[Document]:
    is_full = any(isinstance(record.get("data"), dict) for _, record in file.records)
    tasks = []
    for place, record in file.records:
        id_ = checked_id(record.get("id"), file.default_id(place), place)
        tasks.append(
            _Task(id_, place, *(_full_task(record, place, notices) if is_full else _min_task(record, place)))
        )
    # An export with no annotation at all can be an unlabelled test set.
    is_annotated = any(task.spans is not None for task in tasks)
    text_field = _text_field(tasks)
    for task in tasks:
        if task.spans is None and is_annotated:
            notices.note("tasks left out, as they were skipped or not annotated", task.place)
            continue
        blank = Document(task.id, file.text_of(task.data, task.place, [text_field]), place=task.place)
        yield to_document(blank, task.spans or [], task.links, notices)


def _full_task(record: dict[str, Any], place: str, notices: Notices) -> _Content:
    task = checked(_FullTask, record, place)
    if record.get("predictions"):
        notices.note("tasks with predictions, which are not read", place)
    done = [
        one for one in task.annotations or task.completions or () if not (one.was_cancelled or one.skipped)
    ]
    if not done:
        return task.data, None, []
    if len(done) > 1:
        notices.warn("tasks with several annotations, of which the ground truth or the latest is read", place)
    results = max(reversed(done), key=lambda one: (bool(one.ground_truth), one.updated_at or "")).result or []
    spans, links = [], []
    for number, result in enumerate(results, 1):
        if result.type == "labels":
            spans += _spans(result.value, str(result.id or f"number {number}"), place)
        elif result.type != "relation":
            has_offsets = isinstance(result.value, dict) and "start" in result.value
            report = notices.warn if has_offsets else notices.note
            report(f"results of the type `{result.type:.40}`, which are not used", place)
    unused = {str(result.id) for result in results if result.id} - {span.id for span in spans}
    for result in (result for result in results if result.type == "relation"):
        if unused.isdisjoint([str(result.from_id), str(result.to_id)]):
            links += _links(result, place)
        else:
            notices.warn("relations left out, as one end is not a labelled span of the text", place)
    return task.data, spans, links


def _min_task(record: dict[str, Any], place: str) -> _Content:
    regions = [region for value in record.values() if _are_regions(value) for region in value]
    spans = [span for n, region in enumerate(regions, 1) for span in _spans(region, f"number {n}", place)]
    data = {name: value for name, value in record.items() if name not in _MIN_FIELDS}
    return data, spans if regions or record.get("annotation_id") else None, []


def _are_regions(value: Any) -> bool:
    entries = value if isinstance(value, list) else ()
    return any(isinstance(entry, dict) and "start" in entry and "labels" in entry for entry in entries)


def _spans(value: Any, id_: str, place: str) -> list[Span]:
    """One for each of the region's labels."""
    region = checked(_Region, value, f"{place}, entity {id_}")
    quoted = region.text and region.text.replace("\\n", "\n")  # Label Studio escapes line breaks twice
    return [Span(id_, ((region.start, region.end),), label, place, quoted) for label in region.labels or [""]]


def _links(result: _Result, place: str) -> list[Link]:
    head, tail, direction = str(result.from_id), str(result.to_id), result.direction or "right"
    if direction not in ("right", "left", "bi"):
        raise InputError(f"{place}: a relation's direction is {direction!r:.60}; write right, left or bi")
    if direction == "left":
        head, tail = tail, head
    return [Link(head, tail, label, place, is_symmetric=direction == "bi") for label in result.labels or [""]]


def _text_field(tasks: Sequence[_Task]) -> str:
    """The export does not say which field was labelled. It is the one in which the most spans are found."""
    found: Counter[str] = Counter()
    length: Counter[str] = Counter()
    for task in tasks:
        for name, text in task.data.items():
            if isinstance(text, str):
                found[name] += sum(text[slice(*span.pieces[0])] == span.quoted for span in task.spans or ())
                length[name] += len(text)
    return max(length, key=lambda name: (found[name], name == "text", length[name]), default="text")
