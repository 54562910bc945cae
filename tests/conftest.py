import ctypes
import gc
import json
import os
import platform
import sys
from pathlib import Path

import hypothesis
import psutil
import pytest

from tests.graphs import trace_quickly, use_grappler

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The models are tiny, so optimized machine code and threads do not repay their cost.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
if platform.machine() == "x86_64":  # as our commands do, or a run resumed here would change kernels
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
gc.set_threshold(50_000, 20, 1000)  # as in startup.py
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")
pytest_plugins = ["tests.trained", "tests.tuned", "tests.relation_models", "tests.processes"]

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# The slow files start first, so that both workers finish together. Those that start other processes run while
# the workers are still small, and those that leave compiled XLA programs in memory come after them.
FIRST = [
    "training/test_cluster.py",
    "checkpoints/converters/test_outputs.py",
    "finetuning/test_run.py",
    "training/test_faults.py",
    "inference/test_model.py",
    "inference/test_export.py",
    "test_memory.py",
    "cli/test_streaming.py",
    "data_prep/test_prepare.py",
    "tasks/test_relations.py",
    "study/test_study.py",
    "inference/test_extraction.py",
    "test_doctor.py",
    "inference/test_onnx.py",
    "grafting/test_distillation.py",
    "test_families.py",
    "pretraining/test_run.py",
    "checkpoints/converters/test_families.py",
    "tasks/test_one_pass.py",
    "training/test_train_step.py",
    "grafting/test_run.py",
    "test_api.py",
    "study/test_baselines.py",
    "promises/test_stored.py",
    "test_spacy.py",
    "tasks/test_whole_notes.py",
    "test_architecture.py",
]
_memory = {"limit": 0.0}


def pytest_collection_modifyitems(items):
    ranks = {Path(__file__).parent / name: rank for rank, name in enumerate(FIRST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


def pytest_runtest_makereport(call):
    """Frees the graphs of finished tests, which only the cycle collector can, and returns their memory."""
    if call.duration > 1 and (process := psutil.Process()).memory_info().rss > _memory["limit"]:
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
        _memory["limit"] = process.memory_info().rss + 300e6


def pytest_collection_finish():
    """Two logical devices. They must precede the first op, so no test module runs one on import."""
    gc.freeze()  # the imported modules, which no collection then has to visit
    if tf := sys.modules.get("tensorflow"):
        tf.config.set_visible_devices([], "GPU")
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        use_grappler(False)
        trace_quickly()


@pytest.fixture
def grappler():
    """Optimizes this test's graphs, as TensorFlow does for users."""
    use_grappler(True)
    yield
    use_grappler(False)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip(f"the public data sets are not at {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session")
def reference():
    return lambda name: json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())
