"""Claude Code's shell and file tools as delegated actions: the server's half of `paraph-hook`."""
