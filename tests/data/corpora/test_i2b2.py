"""Invented notes in the documented format. The real ones are restricted."""

import shutil
from pathlib import Path

import pytest

from charbert_tf.data.corpora import i2b2
from charbert_tf.errors import InputError

NOTE = 'History :\n\nNAME has A mild cough .\n Gave " azol " to NAME\n'
CONCEPTS = 'c="a mild cough" 3:2 3:4||t="problem"\nc="" azol "" 4:1 4:3||t="treatment"\n'
TAGS = ["O O", "O O B-problem I-problem I-problem O", "O B-treatment I-treatment I-treatment O O"]
TRAINING = "concept_assertion_relation_training_data"
TEST_CONCEPTS = "reference_standard_for_test_data/concepts/0001.con"


@pytest.fixture
def files():
    files = {"test_data/0001.txt": NOTE, TEST_CONCEPTS: CONCEPTS, "test_data/README.txt": "Notes."}
    for number in range(5):
        site = f"{TRAINING}/{'beth' if number else 'partners'}"
        files[f"{site}/txt/r{number}.txt"] = NOTE.replace("NAME", f"P{number}")
        files[f"{site}/concept/r{number}.con"] = CONCEPTS
    return files | {f"{TRAINING}/partners/unannotated/9.txt": NOTE}


def tags(examples):
    return [example.tags and " ".join(example.tags) for example in examples]


def test_the_release_is_read_and_a_note_is_held_out(folder, files, caplog):
    splits = i2b2.read(folder(files))
    assert (tags(splits.test), tags(splits.dev), len(splits.train)) == (TAGS, TAGS[1:], 13)
    assert [example.id for example in splits.test] == ["0001:1", "0001:3", "0001:4"]
    assert splits.labels == ("O", "B-problem", "I-problem", "B-treatment", "I-treatment")
    assert "without a .con file left out: 1" in caplog.text


def test_a_damaged_archive_beside_the_notes_is_skipped(folder, files, caplog):
    expected = i2b2.read(folder(files))
    assert i2b2.read(folder({"backup.tar.gz": b"\x1f\x8b cut off"})) == expected
    assert "backup.tar.gz: not a readable archive" in caplog.text


def test_the_archives_agree_with_their_folders(folder, files):
    settings = folder(files)
    expected = i2b2.read(settings)
    unpacked = list(Path(settings.data_dir).iterdir())
    for path in unpacked:
        shutil.make_archive(path, "gztar", path.parent, path.name)
    assert i2b2.read(settings) == expected
    for path in unpacked:
        shutil.rmtree(path)
    assert i2b2.read(settings) == expected


def test_a_leading_space_may_count_as_a_word(folder, files):
    files[TEST_CONCEPTS] = CONCEPTS.replace("4:1 4:3", "4:2 4:4")
    assert tags(i2b2.read(folder(files)).test) == TAGS


def test_of_overlapping_concepts_the_longer_is_kept(folder, files, caplog):
    files[TEST_CONCEPTS] = 'c="cough" 3:4 3:4||t="problem"\n' + CONCEPTS
    assert tags(i2b2.read(folder(files)).test) == TAGS
    assert "at least as long: 1, first" in caplog.text


def test_test_notes_without_concepts_are_unlabelled(folder, files):
    del files[TEST_CONCEPTS]
    assert tags(i2b2.read(folder(files)).test) == [None] * 3


def test_flags_take_folders_of_notes_and_conll_files(folder, files):
    files["mine.txt"] = "cough B-problem\n"
    splits = i2b2.read(folder(files, dev_file=f"{TRAINING}/partners", test_file="mine.txt"))
    assert (len(splits.train), tags(splits.dev), tags(splits.test)) == (12, TAGS, ["B-problem"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (TEST_CONCEPTS, CONCEPTS + "cough\n", "0001.con, line 3: not a concept"),
        (TEST_CONCEPTS, CONCEPTS.replace("3:4", "3:9"), "0001.con, line 1: the note has no words at 3:2 3:9"),
        (TEST_CONCEPTS, CONCEPTS.replace("3:4", "3:5"), "0001.con, line 1: the quoted text does not match"),
        (
            TEST_CONCEPTS,
            CONCEPTS.replace("treatment", "test"),
            "0001.con, line 2: unknown entity type 'test'",
        ),
        ("test_data/0002.txt", NOTE, "0002.txt: there is no 0002.con"),
        ("test_data/0002.con", "", "0002.con: there is no 0002.txt"),
        ("test_data/more/0001.txt", "Other words", "has the same name and other content"),
    ],
)
def test_bad_input_gets_a_clear_error(folder, files, name, text, message):
    with pytest.raises(InputError, match=message):
        i2b2.read(folder(files | {name: text}))
