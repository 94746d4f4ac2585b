"""The CI job from which a proposal came."""

from paraph.domain.value import Value


class Job(Value):
    """As its issuer signed it. Nothing here is the proposer's own word."""

    issuer: str
    repository: str
    ref: str
    workflow: str
