"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """A file, flag or argument cannot be used. The message names it, the cause and, if known, the cure.

    Commands print the message without a traceback.
    """
