import shutil
import tarfile
from pathlib import Path

import pytest

from charbert_tf.checkpoints import sources
from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.checkpoints.sources import open_model
from charbert_tf.errors import InputError

every_format = pytest.mark.parametrize("kind", ["xztar", "gztar", "zip"])


@pytest.fixture
def release_of_2020(samples, tmp_path, edit_json):
    """The encoder alone, in PyTorch's old format, with a config that describes a wordpiece BERT."""
    folder = tmp_path / "general_character_bert"
    folder.mkdir()
    shutil.copy(samples / "encoder_legacy.bin", folder / "pytorch_model.bin")
    shutil.copy(samples / "character_bert/config.json", folder)
    edit_json(folder / "config.json", model_type="bert", vocab_size=30522)
    return folder


def pack(folder, kind):
    return Path(shutil.make_archive(str(folder), kind, folder.parent, folder.name))


@every_format
def test_the_2020_release_gives_the_hub_models_encoder(samples, release_of_2020, kind, assert_same_model):
    whole = open_model(str(samples / "character_bert"))
    encoder = {name: value for name, value in whole.weights.items() if name.startswith("backbone/")}
    for source in (release_of_2020, pack(release_of_2020, kind)):
        assert_same_model(open_model(str(source)), StoredModel(whole.config, encoder, do_lower_case=True))


@every_format
def test_a_cut_off_archive_is_refused(release_of_2020, kind):
    archive = pack(release_of_2020, kind)
    whole = archive.read_bytes()
    for length in (0, len(whole) // 2, len(whole) - 4):
        archive.write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"{archive.name}: .*cut off"):
            open_model(str(archive))


def test_errors_name_the_archive_and_not_the_temporary_folder(release_of_2020):
    (release_of_2020 / "pytorch_model.bin").write_bytes(b"")
    with pytest.raises(InputError, match=r"character_bert\.zip/pytorch_model\.bin: cut off"):
        open_model(str(pack(release_of_2020, "zip")))


def test_an_archive_over_the_size_limit_is_refused(release_of_2020, monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        open_model(str(pack(release_of_2020, "xztar")))


def test_an_archive_of_several_models_is_refused(samples):
    with pytest.raises(InputError, match="it holds several"):
        open_model(str(pack(samples, "zip")))


def test_no_member_is_written_outside_and_links_are_skipped(samples, tmp_path):
    link = tarfile.TarInfo("vocab.txt")
    link.type, link.linkname = tarfile.SYMTYPE, str(samples / "outputs.json")
    with tarfile.open(tmp_path / "model.tar", "w") as archive:
        archive.add(samples / "bert/config.json", "../config.json")
        archive.addfile(link)
    (tmp_path / "inside").mkdir()
    sources.unpack_checkpoint(tmp_path / "model.tar", tmp_path / "inside")
    assert [path.name for path in (tmp_path / "inside").iterdir()] == ["config.json"]
    assert not (tmp_path / "config.json").exists()
