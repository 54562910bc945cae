"""Lists what programs rely on. `python -m tests.promises.interface api` prints one list, as does `flags`."""

import dataclasses
import inspect
import sys
from pathlib import Path

import charbert_tf
from charbert_tf.cli.commands import COMMANDS
from charbert_tf.cli.flags import usage
from charbert_tf.io import CONFIGS_DIR


def assert_listed(name, lines):
    listed, found = set((Path(__file__).parent / f"{name}.txt").read_text().splitlines()), set(lines)
    assert not listed - found, "programs rely on these; a line may only gain optional arguments or choices"
    assert not found - listed, f"add these to tests/promises/{name}.txt, if they are to last for good"


def api():
    for name in charbert_tf.__all__:
        thing = getattr(charbert_tf, name)
        if not inspect.isclass(thing):
            yield f"{name}{_arguments(thing)}"
            continue
        yield f"class {name}({', '.join(base.__name__ for base in thing.__bases__)})"
        fields = (
            [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        )
        for member in [*fields, *(member for member in vars(thing) if not member.startswith("_"))]:
            value = vars(thing).get(member)
            yield f"{name}.{member}{_arguments(value) if callable(value) else ''}"


def _arguments(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([one.replace(annotation=inspect.Parameter.empty) for one in parameters])


def flags():
    for name, command in COMMANDS.items():
        for field in sorted(dataclasses.fields(command.settings), key=lambda field: field.name):
            yield f"{name} {usage(field)}"
    yield from (f"configs/{path.name}" for path in sorted(CONFIGS_DIR.iterdir()))


if __name__ == "__main__":
    print("\n".join({"api": api, "flags": flags}[sys.argv[1]]()))
