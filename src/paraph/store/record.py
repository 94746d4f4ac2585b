"""A run as it is stored."""

from dataclasses import dataclass
from datetime import datetime

from paraph.domain.brief import Brief
from paraph.domain.run import Authority, Outcome, Run
from paraph.domain.statement import Decision
from paraph.domain.states import WAITING, State

_NO_OUTCOME = Outcome()


@dataclass(frozen=True, kw_only=True)
class Record:
    id: str
    action: str
    proposer: str
    requester: str
    state: State
    fingerprint: str
    keyed: bool
    asked: bool
    brief_digest: str
    policy: str
    title: str
    target: str | None
    artifact: str | None
    parent: str | None = None
    supersedes: str | None
    proposed_at: datetime
    updated_at: datetime
    due: datetime | None = None
    authority: Authority | None = None
    attempt: str | None = None
    claimed_at: datetime | None = None
    progress: str | None = None
    outcome_digest: str | None = None
    collected_at: datetime | None = None
    revisable_until: datetime | None = None
    seq: int | None = None

    brief: Brief | None
    """None if it was erased, or if its bytes no longer have `brief_digest`."""
    outcome: Outcome | None = None
    decisions: tuple[Decision, ...] = ()
    lost_decisions: int = 0
    """How many statements were erased or no longer have their digest."""

    @property
    def at_rest(self) -> bool:
        """Whether waiting on the run has nothing more to bring: the next move, if any, is the caller's."""
        claimable = self.state is State.READY and self.brief is not None and self.brief.kind == "delegated"
        return claimable or self.state.finished or self.state is State.UNKNOWN

    def view(self) -> Run:
        outcome = self.outcome or _NO_OUTCOME
        return Run(
            id=self.id,
            action=self.action,
            state=self.state,
            proposer=self.proposer,
            requester=self.requester,
            proposed_at=self.proposed_at,
            updated_at=self.updated_at,
            expires_at=self.due if self.state in WAITING else None,
            brief_digest=self.brief_digest,
            brief=None if self.state is State.DENIED else self.brief,
            decisions=self.decisions,
            authority=self.authority,
            parent=self.parent,
            supersedes=self.supersedes,
            progress=self.progress,
            result=outcome.result,
            reason=outcome.reason,
            attachments=outcome.attachments,
        )
