"""PostgreSQL. These modules need the extra `sql`."""
