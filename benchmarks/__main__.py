import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.contests import CONTESTS
from benchmarks.settings import BenchmarkSettings
from charbert_tf.cli import flags
from charbert_tf.cli.main import HELP_FLAGS, run
from charbert_tf.errors import InputError, suggestion


def dispatch(arguments: Sequence[str]) -> None:
    if not arguments or HELP_FLAGS.intersection(arguments):
        print(f"usage: python -m benchmarks {'|'.join(CONTESTS)} --data_dir=DIR\n\nflags:")
        print(flags.describe(BenchmarkSettings))
        return
    name, *rest = arguments
    if name not in CONTESTS:
        raise InputError(f"there is no benchmark {name!r}{suggestion(name, CONTESTS)}")
    settings = flags.parse(BenchmarkSettings, rest)
    with tempfile.TemporaryDirectory() as scratch:
        ratios = CONTESTS[name](settings, Path(scratch))
    print(json.dumps({key: round(value, 3) for key, value in ratios.items()}))


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:], dispatch))
