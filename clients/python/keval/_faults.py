"""What a function did wrong, as the daemon is told it."""


class WrongResultError(Exception):
    """The call gave nothing that can be judged. `kind` is the diagnosis, and `last_straw` says why
    the function can't be called again, if so."""

    def __init__(
        self, message: str, kind: str | None = None, last_straw: str | None = None
    ) -> None:
        super().__init__(message)
        self.kind, self.last_straw = kind, last_straw
