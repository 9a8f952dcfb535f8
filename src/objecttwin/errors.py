"""The one kind of failure that a user can fix."""


class InputError(Exception):
    """Bad input. The message names the file and the fix, and is shown without a traceback."""
