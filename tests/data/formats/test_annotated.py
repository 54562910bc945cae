"""Each format of annotated documents, on invented files with the oddities of real exports."""

import json
from dataclasses import replace

import pytest

from charbert_tf.data.annotated_files import read_annotated
from charbert_tf.data.documents import Entity, Relation
from charbert_tf.errors import InputError

TEXT = "Azol blocks Abc1."
ENTITIES = (Entity(0, 4, "Drug"), Entity(12, 16, "Gene"))
RELATIONS = (Relation(0, 1, "blocks"),)
ANN = "T1\tDrug 0 4\tAzol\nT2\tGene 12 16\tAbc1\nR1\tblocks Arg1:T1 Arg2:T2\n"
TRIPLES = [[0, 4, "Drug"], [12, 16, "Gene"]]
OFFSETS = [
    {"id": 7 + n, "start_offset": a, "end_offset": b, "label": t} for n, (a, b, t) in enumerate(TRIPLES)
]
SPANS = [{"start": a, "end": b, "label": t} for a, b, t in TRIPLES]
TOKENS = [{"start": a, "end": b} for a, b in [(0, 4), (5, 11), (12, 16), (16, 17)]]
REGIONS = [{"start": a, "end": b, "text": TEXT[a:b], "labels": [t]} for a, b, t in TRIPLES]
RESULTS = [{"id": id_, "type": "labels", "value": region} for id_, region in zip("ab", REGIONS, strict=True)]
LINK = {"type": "relation", "from_id": "a", "to_id": "b", "labels": ["blocks"]}
BIOC_XML = """<?xml version="1.0"?><!DOCTYPE collection SYSTEM "BioC.dtd">
<collection><document><id>1</id><passage><offset>0</offset><text>Azol blocks Abc1.</text>
<annotation id="a"><infon key="type">Drug</infon><location offset="0" length="4"/></annotation>
<annotation id="b"><infon key="type">Gene</infon><location offset="12" length="4"/></annotation>
<relation><infon key="type">blocks</infon><node refid="b" role="Arg2"/><node refid="a" role="Arg1"/>
</relation></passage></document></collection>"""
PUBTATOR = (
    "\n1|t|Azol blocks Abc1.\n1|a|It is G308C.\n1\t0\t4\tAzol\tDrug\tD1|D2\n1\t12\t16\tAbc1\tGene\t5,6\n"
    "1\t18\t20\tIt\tDrug\t-\n1\t24\t29\tG308C\tVariant\tc|SUB|G|308+1|C\n1\tblocks\tD1\t5\tNovel\n"
)


def jsonl(*records):
    return {"a.jsonl": "".join(json.dumps(record) + "\n" for record in records)}


def studio(*annotations, data=None, **fields):
    task = {"data": data or {"text": TEXT}, "annotations": list(annotations), **fields}
    return {"a.json": json.dumps([task], indent=1)}


def mention(offset, text, id_="0", **infons):
    locations = [{"offset": offset, "length": len(text.encode())}]
    return {"id": id_, "text": text, "locations": locations, "infons": {"type": "Drug", **infons}}


def bioc(*passages, **fields):
    return {"a.json": json.dumps({"documents": [{"id": "1", "passages": passages, **fields}]})}


def texts(document):
    return [document.text[entity.start : entity.end] for entity in document.entities]


@pytest.fixture
def read(folder):
    return lambda files, **flags: read_annotated(folder(files, **flags))["train"].documents


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": TEXT, "a.ann": ANN},
        {"a.txt": TEXT, "a.a1": ANN.partition("R1")[0], "a.a2": "R1\tblocks Arg2:T2 Arg1:T1\t\n"},
        {"a.xml": BIOC_XML},
        jsonl(
            {"text": TEXT, "entities": OFFSETS, "relations": [{"from_id": 7, "to_id": 8, "type": "blocks"}]}
        ),
        jsonl({"text": TEXT, "entities": SPANS, "relations": [{"head": 0, "tail": 1, "label": "blocks"}]}),
        jsonl(
            {
                "text": TEXT,
                "spans": SPANS,
                "tokens": TOKENS,
                "relations": [{"head": 0, "child": 2, "label": "blocks"}],
            }
        ),
        jsonl(
            {
                "text": TEXT,
                "spans": SPANS,
                "relations": [{"head_span": SPANS[0], "child_span": SPANS[1], "label": "blocks"}],
            }
        ),
        studio({"result": [LINK, *RESULTS]}, data={"url": "x" * 99, "body": TEXT}),
        studio({"result": [*RESULTS, LINK | {"from_id": "b", "to_id": "a", "direction": "left"}]}),
        studio({"result": [*RESULTS, LINK | {"from_id": "b", "to_id": "a", "direction": "bi"}]}),
        studio({"result": []}, {"result": [*RESULTS, LINK]}, {"result": [], "was_cancelled": True}),
        studio(
            {"result": [*RESULTS, LINK], "ground_truth": True}, {"result": []}, predictions=[{"result": []}]
        ),
    ],
)
def test_one_document_in_every_format(read, files):
    [document] = read(files)
    assert (document.text, document.entities, document.relations) == (TEXT, ENTITIES, RELATIONS)


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": TRIPLES},
        {"text": TEXT, "labels": [[0, 5, "Drug"], ["12", 16, "Gene"], [12, 16, "Gene"]]},
        {"data": TEXT, "label": {"cats": ["x"], "entities": TRIPLES}},
        {"text": TEXT, "annotations": OFFSETS},
        {
            "text": TEXT,
            "tokens": TOKENS,
            "spans": [{"token_start": 0, "token_end": 0, "label": "Drug"}, SPANS[1]],
        },
        {"text": TEXT, "spans": [*SPANS, {"start": 5, "end": 11, "label": "X", "answer": "reject"}]},
        {"body": TEXT, "tag": REGIONS, "annotation_id": 1, "created_at": "2020-01-01T00:00:00.000000Z"},
    ],
)
def test_exports_of_entities_alone(read, record):
    [document] = read(jsonl(record))
    assert (document.id, document.text, document.entities) == ("a.jsonl:1", TEXT, ENTITIES)


def test_what_was_not_accepted_or_annotated_is_counted(read, caplog):
    answers = [{"text": TEXT, "spans": SPANS, "answer": answer} for answer in ("reject", "accept", "ignore")]
    tasks = [{"data": {"text": TEXT}, "annotations": done} for done in ([], [{"result": RESULTS}])]
    assert [d.id for d in read(jsonl(*answers) | {"b.json": json.dumps(tasks)})] == ["a.jsonl:2", "b.json:2"]
    assert all(
        f"{what}: 1," in caplog.text for what in ("`reject` left out", "`ignore` left out", "annotated")
    )


def test_a_relation_with_no_label_and_one_to_a_plain_token(read):
    relations = [{"head": 0, "child": 1}]
    [document] = read(jsonl({"text": TEXT, "spans": SPANS, "tokens": TOKENS, "relations": relations}))
    assert (document.entities[2], document.relations) == (Entity(5, 11), (Relation(0, 2, "related"),))


def test_the_rest_of_brat(read, caplog):
    more = (
        "T3\tBlock 5 11\tblocks\nT4\tDrug 0 2;12 16\tAz Abc1\nE1\tBlock:T3 Cause:T1 Theme2:T2\n"
        "A1\tNegated E1\n#1\tAnnotatorNotes T1\tsure?\n"
        "N1\tReference T1 MeSH:D1\tAzol\n*\tEquiv T2 T1\nR2\tof Arg1:T4 Arg2:E1\n"
    )
    [document] = read({"a.txt": TEXT, "a.ann": ANN + more, "b.txt": "Not annotated."})
    assert document.entities[0].concepts == ("MeSH:D1",)
    assert document.entities[3] == Entity(0, 16, "Drug", fragments=((0, 2), (12, 16)))
    ends = [(relation.head, relation.tail, relation.label) for relation in document.relations[1:]]
    assert ends == [(2, 0, "Cause"), (2, 1, "Theme"), (0, 1, "Equiv"), (3, 2, "of")]
    assert all(
        what in caplog.text for what in ("attributes,", "notes,", "events,", "left out: 1, first b.txt")
    )


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("a\r\nb\r\nAzol", 6),
        ("a\r\nb\r\nAzol", 4),  # CRLF counted as one
        ("a\nb\nAzol", 6),  # annotated before the line endings were changed
        ("😀😀 Azol", 5),  # UTF-16
        ("ééé Azol", 7),  # bytes
        ("\ufeffAzol", 1),
    ],
)
def test_ways_of_counting(read, caplog, text, start):
    [document] = read({"a.txt": text, "a.ann": f"T1\tDrug {start} {start + 4}\tAzol\r\n"})
    assert (document.text, texts(document)) == (text.removeprefix("\ufeff"), ["Azol"])
    assert "point at" not in caplog.text


@pytest.mark.parametrize("start", [8, 10])
def test_utf16_offsets_are_detected_without_a_quoted_text(read, start):
    [document] = read(jsonl({"text": "😀😀 take Azol daily", "label": [[start, start + 4, "Drug"]]}))
    assert texts(document) == ["Azol"]


def test_unquoted_offsets_with_decomposed_accents_or_inside_a_word(read, caplog):
    [document] = read(
        jsonl({"text": "Cafe\u0301 Azol, 阿司匹林", "label": [[5, 9, "Drug"], [12, 14, "Drug"]]})
    )
    assert (texts(document), "inside a word" in caplog.text) == (["Azol", "司匹"], False)
    read(jsonl({"text": TEXT, "label": [[2, 6, "Drug"]]}))
    assert "fall inside a word: 1" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"), [("", "the file is empty"), ("\n# Mine", "line 2, '# Mine', starts no")]
)
def test_a_named_file_in_no_format(read, text, message):
    with pytest.raises(InputError, match=f"a.jsonl: {message}"):
        read({"a.jsonl": text}, train_file="a.jsonl")


def test_an_offset_that_misses_its_text_gets_a_notice(read, caplog):
    [document] = read({"a.txt": TEXT, "a.ann": ANN.replace("12 16", "10 14").replace("\tAzol", "\tZinc")})
    assert document.entities == ENTITIES
    assert "a.ann, line 1: the offsets of entity T1 point at 'Azol', not at 'Zinc'; keeping" in caplog.text
    assert (
        "a.ann, line 2: the offsets of entity T2 point at 's Ab', not at 'Abc1'; moved to 12" in caplog.text
    )
    assert len([record for record in caplog.records if hasattr(record, "if_many")]) == 2


def test_pubtator_concepts(read, caplog):
    [document] = read({"a.txt": PUBTATOR})
    assert (document.text, document.passages) == (f"{TEXT} It is G308C.", ((0, 17), (18, 30)))
    assert [e.concepts for e in document.entities] == [("D1", "D2"), ("5", "6"), None, ("c|SUB|G|308+1|C",)]
    assert document.relations == (Relation("D1", "5", "blocks"),)
    [document] = read({"a.txt": PUBTATOR.replace("\tD1\t5", "\tD1|D2\t9")})
    assert (document.entities[0].concepts, len(document.relations)) == (("D1|D2",), 1)
    assert "a concept that no entity has" in caplog.text


@pytest.mark.parametrize(
    ("offset", "start"), [(9, 15), (40, 46), (10**9, 10**9 + 6), (0, 6), (40, 6), (9, 16)]
)
def test_bioc_passages_with_gaps_or_with_offsets_of_their_own(read, caplog, offset, start):
    first = {"offset": 0, "text": "On Azol.", "annotations": [mention(3, "Azol")]}
    [document] = read(
        bioc(first, {"offset": offset, "text": "Thén, Zinc.", "annotations": [mention(start, "Zinc")]})
    )
    assert (texts(document), document.sentences) == (["Azol", "Zinc"], None)
    assert [document.text[a:b] for a, b in document.passages] == ["On Azol.", "Thén, Zinc."]
    assert "point at" not in caplog.text


def test_bioc_sentences_and_relations(read, caplog):
    sentences = [{"offset": 2, "text": "On Azol"}, {"offset": 12, "text": "Zinc."}]
    annotations = [mention(5, "Azol", MESH="D1"), mention(12, "Zinc", "1", identifier="D2")]
    relations = [
        {"infons": {"relation": "CID", "Chemical": "D1", "Disease": "D2"}},
        {"infons": {"type": "treat", "role1": {"identifier": "D2"}, "role2": "Drug|D1"}},
        {"nodes": [{"refid": 0}, {"refid": 1}, {"refid": 1}]},
    ]
    [document] = read(
        bioc({"offset": 2, "sentences": sentences, "annotations": annotations}, relations=relations)
    )
    assert (texts(document), document.sentences) == (["Azol", "Zinc"], ((2, 9), (12, 17)))
    assert document.relations == (Relation("D1", "D2", "CID"), Relation("D2", "D1", "treat"))
    assert "do not join two entities or two concepts: 1" in caplog.text


def test_repeated_documents_and_ids(read, caplog):
    one = {"id": 1, "text": TEXT, "label": TRIPLES}
    first, second = read(
        jsonl(one, one, one | {"label": []}, one | {"text": TEXT + "!"}, {"text": " ", "label": []})
    )
    assert (first.entities, replace(second, id="1", text=TEXT, place=first.place)) == (ENTITIES, first)
    assert second.id == "1#2"
    assert all(what in caplog.text for what in ("read once: 1", "other annotations", "blank documents"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.ann": ANN}, "a.ann: there is no a.txt"),
        ({"a.txt": TEXT, "a.ann": ANN.replace("0 4", "0-4")}, "a.ann, line 1: .* is not a brat annotation"),
        ({"a.txt": TEXT, "a.ann": ANN.replace(":T2", ":T9")}, "a.ann, line 3: a relation names 'T9'"),
        ({"a.txt": TEXT, "a.ann": ANN.replace("T2\t", "T1\t")}, "a.ann, line 2: another entity also has"),
        ({"a.txt": PUBTATOR.replace("\t0\t4", "\t0\tx")}, "a.txt, line 4: .* is not a PubTator line"),
        ({"a.txt": PUBTATOR.replace("1\t12", "2\t12")}, "a.txt, line 5: '2' is not the id of the title"),
        ({"a.xml": BIOC_XML[:-20]}, "a.xml, line 6: broken XML"),
        (
            {"a.xml": BIOC_XML.replace('"12"', '"x"')},
            r"a.xml, document 1: Expected `int`.*locations\[0\].offset",
        ),
        (jsonl({"text": TEXT, "label": [[0, 99, "Drug"]]}), "line 1: entity 0, from 0 to 99, is not a span"),
        (jsonl({"text": TEXT, "label": ["good"]}), "line 1: 'good' is not an entity.*--task=classification"),
        (jsonl({"body": TEXT, "label": TRIPLES}), "line 1: no `text` among.*--text_column"),
        (jsonl({"text": TEXT, "spans": [{"token_start": 0, "token_end": 0}]}), "line 1: a span or the end"),
        ({"a.jsonl": jsonl({"text": TEXT})["a.jsonl"] + '{"text": '}, "line 2: invalid JSON"),
        (studio({"result": [*RESULTS, LINK | {"direction": "up"}]}), "record 1: a relation's direction"),
        ({"a.txt": TEXT}, "found no annotated documents here"),
    ],
)
def test_bad_input_gets_a_clear_error(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)
