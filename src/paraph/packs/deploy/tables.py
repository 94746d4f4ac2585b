"""The pack's tables."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, MetaData, Table, Text

metadata = MetaData()

evidence = Table(
    "deploy_evidence",
    metadata,
    Column("seq", Integer, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("reporter", Text, nullable=False),
    Column("suite", Text),
    Column("posted", Text, nullable=False),
    Column("reports", JSON, nullable=False),
    Index("deploy_evidence_by_digest", "digest"),
)

switches = Table(
    "deploy_switches",
    metadata,
    Column("seq", Integer, primary_key=True),
    Column("run", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("is_rollback", Boolean, nullable=False),
    Column("from_digest", Text),
    Column("from_version", Text),
    Column("to_digest", Text, nullable=False),
    Column("to_version", Text),
    Column("stage", Text, nullable=False),
    Column("busy_until", BigInteger, nullable=False),
    Index("deploy_switches_by_run", "run", unique=True),
    Index("deploy_switches_by_target", "target", "seq"),
)
