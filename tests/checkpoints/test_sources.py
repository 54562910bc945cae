import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest

from charbert_tf.checkpoints.folder import write_model
from charbert_tf.checkpoints.sources import open_model
from charbert_tf.errors import InputError

COMMIT = "a" * 40


class FakeHub:
    """Serves one folder as `lab/bert`, into a cache laid out like the real one."""

    def __init__(self, served, cache):
        self.served, self.cache = served, cache / "models--lab--bert"
        self.failure, self.downloaded = None, set()

    def model_info(self, repo_id, timeout):
        if self.failure:
            raise self.failure
        assert repo_id == "lab/bert"
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=p.name) for p in self.served.iterdir()])

    def hf_hub_download(self, repo_id, name, revision=None):
        for folder in ("refs", f"snapshots/{COMMIT}"):
            (self.cache / folder).mkdir(parents=True, exist_ok=True)
        (self.cache / "refs/main").write_text(COMMIT)
        self.downloaded.add(name)
        return shutil.copy(self.served / name, self.cache / "snapshots" / COMMIT)


@pytest.fixture(autouse=True)
def hub(samples, tmp_path, monkeypatch):
    hub = FakeHub(samples / "bert", tmp_path / "cache")
    monkeypatch.setattr(huggingface_hub, "model_info", hub.model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.hf_hub_download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.chdir(tmp_path)
    return hub


def test_a_model_folder_a_run_and_a_weights_file_give_the_same_model(tmp_path, assert_same_model):
    model = open_model("samples/character_bert/pytorch_model.bin")
    write_model(model, tmp_path / "run/model")
    for source in ("run", "run/model", "run/model/model.safetensors", "samples/character_bert"):
        assert_same_model(open_model(source), model)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("run", "has not finished"),
        ("samples", "not a model: it has no config.json"),
        ("", "empty"),
        *((path, "no such file or folder$") for path in ("./brt", "a/b/c", "brt.tar.xz", "model.ckpt-5")),
        ("samples/brt", "no such file or folder .*not a Hub id"),
    ],
)
def test_a_mistyped_local_path_is_not_looked_up_on_the_hub(tmp_path, source, message):
    (tmp_path / "run/checkpoints").mkdir(parents=True)
    with pytest.raises(InputError, match=message):
        open_model(source)


def test_only_what_is_needed_is_downloaded_and_it_then_works_offline(hub, caplog, assert_same_model):
    for name in ("pytorch_model.bin", "modeling.py", "tf_model.h5"):
        (hub.served / name).touch()
    model = open_model("lab/bert")
    assert hub.downloaded == {"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    hub.failure = ConnectionError("no route")
    assert_same_model(open_model("lab/bert"), model)
    assert "using the cached copy" in caplog.text


def test_our_own_model_folder_loads_from_the_hub(hub, assert_same_model):
    model = open_model("samples/character_bert")
    write_model(model, hub.served)
    assert_same_model(open_model("lab/bert"), model)


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub, edit_json):
    edit_json(hub.served / "config.json", model_type="roberta")
    with pytest.raises(InputError, match=r"^lab/bert/config\.json: model_type is 'roberta'"):
        open_model("lab/bert")
    assert hub.downloaded == {"config.json"}


@pytest.mark.parametrize(("status", "message"), [(403, "refuses it"), (None, "could not be reached")])
def test_one_message_when_the_hub_does_not_serve_it(hub, status, message):
    hub.failure = OSError("no route")
    hub.failure.response = SimpleNamespace(status_code=status)
    with pytest.raises(InputError, match=f"^lab/bert: no such file or folder, and .*{message}"):
        open_model("lab/bert")


def test_a_local_folder_wins_over_a_hub_id_of_its_name(hub, samples, tmp_path):
    shutil.copytree(samples / "character_bert", tmp_path / "lab" / "bert")
    assert open_model("lab/bert").config.reads_characters
    assert not hub.downloaded
