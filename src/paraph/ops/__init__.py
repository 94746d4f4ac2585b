"""Running a gate: workers, its database's location, backups, checks and traces."""
