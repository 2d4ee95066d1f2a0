"""The failures that the program reports in one line."""


class InputError(Exception):
    """Bad usage or input. The program exits 2."""


class CheckError(Exception):
    """A check or a budget was not met. The program exits 1."""
