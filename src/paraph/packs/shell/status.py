"""The exit status for a command that was not run."""

from paraph import ParaphError

NOT_RUN = 125
"""As `env`, `timeout` and `docker run` do for their own failures."""


class NotRun(ParaphError):
    exit_status = NOT_RUN
