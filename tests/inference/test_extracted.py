import csv
import itertools
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import pytest

from charbert_tf.cli.flags import parse
from charbert_tf.cli.streaming import document_batches, write_extracted
from charbert_tf.data.documents import Document
from charbert_tf.errors import InputError
from charbert_tf.inference.extracted import TABLE_COLUMNS, Extracted
from charbert_tf.inference.extracted_page import page_chunks
from charbert_tf.settings.inference import PredictSettings


def extracted(text, spans, pairs, evidence=None, id="a", type="drug", label="effect"):
    entities = [{"type": type, "text": text[a:b], "start": a, "end": b, "probability": 0.5} for a, b in spans]
    relations = [
        {"entities": list(pair), "label": label, "probabilities": {"none": 0.25, label: 0.75}}
        for pair in pairs
    ]
    return Extracted(Document(id, text), entities, relations, evidence or [(0, len(text))] * len(pairs))


FOUND = extracted("Hi.\r\n=𝛽 lowers,\r\nwarfarin. Bye.", [(5, 7), (17, 25)], [(1, 0)], [(5, 26)])
NOTHING = extracted("Only aspirin.", [(5, 12)], [], id="b")


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, dict(attributes))
        if tag in ("meta", "input"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag

    def handle_data(self, data):
        self.builder.data(data)


def page(*documents, title="T"):
    """The page as a tree. Its ids are unique, and each link leads to one."""
    parser = Parser()
    parser.feed("".join(page_chunks(iter(documents), title)))
    tree = parser.builder.close()
    ids = [element.get("id") for element in tree.iterfind(".//*[@id]")]
    assert len(set(ids)) == len(ids)
    assert {link.get("href") for link in tree.iter("a")} <= {f"#{id}" for id in ids}
    return tree


def words(element):
    return " ".join(" ".join(element.itertext()).split())


def passages(tree):
    """The text of each, without the relations' numbers."""
    return [
        (p.text or "") + "".join((c.text if c.tag == "mark" else "") + (c.tail or "") for c in p)
        for p in tree.iterfind(".//p[@class='text']")
    ]


def test_json_has_a_line_for_each_document(tmp_path):
    write_extracted([[FOUND], [NOTHING]], str(tmp_path / "a.jsonl"))
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_bytes().splitlines())) == [
        {"id": "a", "entities": FOUND.entities, "relations": FOUND.relations},
        {"id": "b", "entities": NOTHING.entities, "relations": []},
    ]


@pytest.mark.parametrize(("name", "separator"), [("a.CSV", ","), ("a.tsv", "\t")])
def test_a_table_has_a_row_for_each_relation_and_always_a_header(tmp_path, name, separator):
    def rows(*documents):
        write_extracted([documents], str(tmp_path / name))
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            return list(map(tuple, csv.reader(file, delimiter=separator)))

    head, tail = ("warfarin", "drug", "17", "25"), ("'=𝛽", "drug", "5", "7")
    row = ("a", "'=𝛽 lowers,\r\nwarfarin.", *head, *tail, "effect", "0.75")
    assert rows(NOTHING, FOUND) == [TABLE_COLUMNS, row]
    assert rows(NOTHING) == rows() == [TABLE_COLUMNS]


def test_a_page_is_named_after_its_input_and_the_totals_are_logged(caplog, tmp_path):
    caplog.set_level("INFO")
    write_extracted([[FOUND, NOTHING]], str(tmp_path / "a.HTM"), "in/abstracts.xml")
    assert "<title>Relations in abstracts.xml</title>" in (tmp_path / "a.HTM").read_text(encoding="utf-8")
    assert "Documents: 2; entities: 3; relations: 1." in caplog.text


@pytest.mark.parametrize("name", ["a.html", "a.csv", "a.jsonl"])
def test_a_failure_leaves_the_earlier_file(tmp_path, name):
    def failing():
        yield [FOUND]
        raise InputError("a bad line")

    (tmp_path / name).write_text("earlier")
    with pytest.raises(InputError):
        write_extracted(failing(), str(tmp_path / name))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_the_page_shows_a_summary_and_each_relation_beside_its_evidence():
    tree = page(FOUND, NOTHING, FOUND, extracted("", [], []))
    assert "4 documents, 2 with a relation. 5 entities and 2 relations." in words(tree.find(".//header"))
    assert [words(row) for row in tree.iterfind(".//header//table/tr")] == ["drug 5", "effect 2"]
    assert passages(tree.find(".//section")) == ["Hi.", "=𝛽 lowers,\r\nwarfarin.", "Bye."]
    evidence = tree.find(".//div[@class='evidence']")
    assert words(evidence) == "=𝛽 1 lowers, warfarin 1 . warfarin effect =𝛽 1 0.75"
    for link in evidence.iterfind("ul//a"):
        assert evidence.find(f"p/mark[@id='{link.get('href')[1:]}']").text == link.text
    folded, empty = tree.iter("details")
    assert (passages(folded), words(empty)) == (["Only aspirin."], "a empty")


def test_a_page_of_no_documents():
    assert "0 documents" in words(page())


def test_whatever_users_wrote_stays_text():
    bad = "</p><script>'\"&amp; {{ 1 }} שלום \u202e😀"
    one = extracted(bad * 3, [(0, len(bad)), (2 * len(bad), 3 * len(bad))], [(0, 1)], None, bad, bad, bad)
    tree = page(one, one._replace(relations=[], evidence=[]), title=bad)
    assert passages(tree) == [bad * 3] * 2
    assert tree.findtext(".//title") == tree.findtext(".//h2/a") == tree.find(".//li/a").get("title") == bad
    assert not {"script", "link", "img"} & {element.tag for element in tree.iter()}
    assert "default-src 'none'" in tree.find(".//meta[@http-equiv]").get("content")


def test_overlapping_mentions_and_overlapping_evidence_keep_the_text_whole():
    text = "Aa bb cc dd. Ee ff. Gg hh. Ii."
    spans, pairs = [(0, 2), (0, 8), (6, 11), (13, 15), (20, 22)], [(3, 4), (0, 3), (1, 2)]
    tree = page(extracted(text, spans, pairs, [(13, 26), (0, 19), (0, 12)]))
    assert passages(tree) == [text[:26], "Ii."]
    assert len(tree.findall(".//span[@class='relation']")) == 3


def test_a_sentence_with_many_relations_is_shown_once():
    text = " ".join(f"drug{number}" for number in range(50)) + " and the rest."
    spans = [match.span() for match in re.finditer(r"drug\d+", text)]
    one = extracted(text, spans, list(itertools.combinations(range(50), 2))[:300])
    tree = page(one)
    assert passages(tree) == [text]
    numbers = ["".join(sup.itertext()) for sup in tree.iterfind(".//main//p/sup")]
    assert numbers[:4] == ["1–49", "1,50–97", "2,50,98–144", "3,51,98,…"]
    assert len("".join(page_chunks([one], "T"))) < 300 * 300


def settings(*arguments):
    return parse(PredictSettings, ["--init_checkpoint=m", *arguments])


@pytest.mark.parametrize("flag", ["--output_file=a.html", "--input_format=pubmed", "--input_format=document"])
def test_some_flags_need_a_tagger(flag):
    with pytest.raises(InputError, match=f"{flag}.*add --tagger"):
        settings(flag)
    assert settings(flag, "--tagger=~/t").tagger == str(Path.home() / "t")


def test_a_folder_comes_in_batches_and_may_hold_the_output_unless_that_is_a_document(tmp_path):
    def ids(output):
        flags = (
            "--tagger=t",
            "--batch_size=2",
            f"--input_file={tmp_path}",
            f"--output_file={tmp_path / output}",
        )
        return [[document.id for document in batch] for batch in document_batches(settings(*flags))]

    for name in "abc":
        (tmp_path / f"{name}.txt").write_text(name)
    assert ids("out.csv") == [["a", "b"], ["c"]]
    with pytest.raises(InputError, match=r"a\.txt: --output_file would be one of the input folder's"):
        ids("a.txt")
