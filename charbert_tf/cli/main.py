"""The `charbert` command."""

import importlib.metadata
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from charbert_tf.cli import flags
from charbert_tf.cli.commands import COMMANDS
from charbert_tf.cli.messages import Messages
from charbert_tf.errors import InputError, suggestion
from charbert_tf.startup import start_tensorflow

HELP_FLAGS = {"-h", "-help", "--help", "--helpfull", "--helpshort"}


def main(command: str | None = None) -> NoReturn:
    sys.exit(run([command, *sys.argv[1:]] if command else sys.argv[1:]))


def run(arguments: Sequence[str], dispatch: Callable[[Sequence[str]], None] | None = None) -> int:
    """Returns the exit code."""
    messages = Messages()
    try:
        try:
            (dispatch or _dispatch)(arguments)
        finally:
            messages.summarise()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # the reader of our output, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"error: {place}{error.strerror or error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _dispatch(arguments: Sequence[str]) -> None:
    if not arguments or arguments[0] in HELP_FLAGS:
        print("usage: charbert COMMAND [--help] [flags]\n       charbert --version\n")
        print("\n".join(f"  {name:<12}{command.summary}" for name, command in COMMANDS.items()))
        return
    name, *rest = arguments
    if name == "--version":
        print("charbert-tf", importlib.metadata.version("charbert-tf"))
        return
    if name not in COMMANDS:
        raise InputError(f"there is no command {name!r}{suggestion(name, COMMANDS)}")
    command = COMMANDS[name]
    if HELP_FLAGS.intersection(rest):
        print(f"{command.summary}\n\nexample:\n  {command.example}\n\nflags:")
        print(flags.describe(command.settings))
        return
    settings = flags.parse(command.settings, rest)
    start_tensorflow()  # only now, because it takes seconds
    command.run(settings)
