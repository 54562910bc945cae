import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.comparisons import BENCHMARKS
from benchmarks.settings import BenchmarkSettings
from charbert_tf.cli import flags
from charbert_tf.cli.main import HELP_FLAGS, run
from charbert_tf.errors import InputError, suggestion


def dispatch(arguments: Sequence[str]) -> None:
    if not arguments or HELP_FLAGS.intersection(arguments):
        print(f"usage: python -m benchmarks {'|'.join(BENCHMARKS)} --data_dir=DIR\n\nflags:")
        print(flags.describe(BenchmarkSettings))
        return
    name, *rest = arguments
    if name not in BENCHMARKS:
        raise InputError(f"there is no benchmark {name!r}{suggestion(name, BENCHMARKS)}")
    settings = flags.parse(BenchmarkSettings, rest)
    with tempfile.TemporaryDirectory() as scratch:
        ratios = BENCHMARKS[name](settings, Path(scratch))
    print(json.dumps({key: round(value, 3) for key, value in ratios.items()}))


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:], dispatch))
