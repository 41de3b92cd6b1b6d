"""Why a job ended without a result."""


class Error(Exception):
    """The root cause of a job's failure."""

    __module__ = "xgbrun"


class InputError(Error, ValueError):
    """The job or its data is at fault, so running it again will not help.

    `partition`, `column` and `row` locate bad data, as far as that is known. Rows count from 1.
    """

    __module__ = "xgbrun"

    def __init__(
        self, message: str, partition: str | None = None, column: str | None = None, row: int | None = None
    ) -> None:
        super().__init__(message)
        self.partition, self.column, self.row = partition, column, row


class LostError(Error):
    """A worker was killed, frozen or cut off, and no restart was left."""

    __module__ = "xgbrun"
