"""People, agents, keys, tokens and logins, and who may see a run."""
