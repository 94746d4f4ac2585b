"""The orchestrator. A proposal goes through `propose`, `decide`, `claim` and `execute`, in that order."""
