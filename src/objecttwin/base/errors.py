"""The failures that are told without a traceback."""


class Mishap(OSError):
    """The machine's doing, or the moment's. No `InputError`, which may be stored as a verdict."""


class InputError(Exception):
    """Bad input. The message names the file and the fix, and is shown without a traceback."""
