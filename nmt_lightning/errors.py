"""The errors that the commands print as a one-line message instead of a traceback."""


class UserError(ValueError):
    """Bad input or options. The message is one line that names the cause and, where there is one, the file and line."""


class LineError(UserError):
    """Bad input at a 1-based position in a list of lines. A caller that read them from a file adds the file name."""

    def __init__(self, line_number: int, cause: str) -> None:
        super().__init__(f"sentence {line_number}: {cause}")
        self.line_number = line_number
        self.cause = cause
