import gc
import json
import os
import sys
from pathlib import Path

import hypothesis
import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The models are tiny, so optimized machine code and threads within an op do not repay their cost.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")
pytest_plugins = ["tests.trained", "tests.tuned"]

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_runtest_teardown():
    """Collecting the graphs of earlier tests can hold a later one up for a minute, so they are kept."""
    gc.freeze()


def pytest_collection_finish():
    """Two logical devices. They must precede the first op, so no test module runs one on import."""
    gc.set_threshold(50_000, 20, 1000)  # tracing makes millions of objects
    if tf := sys.modules.get("tensorflow"):
        tf.config.set_visible_devices([], "GPU")
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip(f"the public data sets are not at {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session")
def reference():
    return lambda name: json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())
