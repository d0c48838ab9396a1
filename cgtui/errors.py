"""The error that is shown to the user as one sentence, with no traceback."""


class UserError(Exception):
    """Something the user can mend. The message names the cause."""
