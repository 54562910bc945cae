"""Very small relation models and a tagger, trained once on data whose rule they can learn in seconds."""

import json
import random

import pytest

from tests.trained import made_once
from tests.tuned import QUICKLY, fillers

ON_THE_SAMPLE = QUICKLY | {"data_dir": "sample", "max_seq_length": 64, "train_batch_size": 8}
DRUGS, DISEASES = ["azolax", "brimex", "cortax", "dolmex"], ["gout", "hay fever", "acne"]


@pytest.fixture(scope="session")
def one_pass_flags(pretrained):
    return ON_THE_SAMPLE | {
        "task": "ddi",
        "one_pass": True,
        "init_checkpoint": pretrained,
        "num_train_epochs": 12,
        "head_learning_rate": 0.02,
    }


@pytest.fixture(scope="session")
def one_pass(workshop, one_pass_flags):
    return made_once("finetune", workshop / "one_pass", **one_pass_flags)


@pytest.fixture(scope="session")
def directed_data(tmp_path_factory):
    """As doccano exports it. The two orders of a drug and a disease have their own verbs."""
    rng, folder = random.Random(0), tmp_path_factory.mktemp("directed")
    for split, count in {"train": 160, "dev": 20, "test": 20}.items():
        rows = []
        for _ in range(count):
            text, entities, relations = "", [], []
            for _ in range(2):
                verb, at = rng.choice(["blocks", "follows", "and", "treats"]), len(entities)
                text += "The " + " ".join(fillers(rng, 1, 2)) + " "
                second = ("Disease", DISEASES) if verb == "treats" else ("Drug", DRUGS)
                for (type_, names), after in ((("Drug", DRUGS), f" {verb} "), (second, ". ")):
                    name = rng.choice(names)
                    span = {"start_offset": len(text), "end_offset": len(text) + len(name)}
                    entities.append({"id": len(entities), "label": type_, **span})
                    text += name + after
                if verb != "and":
                    head, tail = (at + 1, at) if verb == "follows" else (at, at + 1)
                    label = "treats" if verb == "treats" else "blocks"
                    relations.append({"id": at, "from_id": head, "to_id": tail, "type": label})
            rows.append(
                {"id": f"{split}{len(rows)}", "text": text, "entities": entities, "relations": relations}
            )
        (folder / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


@pytest.fixture(scope="session")
def directed(workshop, directed_data, bert):
    """A wordpiece model."""
    return made_once("finetune", workshop / "directed", task="relations", data_dir=directed_data,
                     do_export=False, init_checkpoint=bert, num_train_epochs=15, head_learning_rate=0.02,
                     **QUICKLY | {"max_seq_length": 64})  # fmt: skip


@pytest.fixture(scope="session")
def drug_tagger(workshop, directed_data, pretrained):
    """Trained on the same files as `directed`."""
    return made_once("finetune", workshop / "drug_tagger", task="ner", data_dir=directed_data,
                     do_export=False, init_checkpoint=pretrained, num_train_epochs=6, **QUICKLY)  # fmt: skip
