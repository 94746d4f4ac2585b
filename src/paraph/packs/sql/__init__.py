"""Changes to PostgreSQL and SQLite databases that are rehearsed before anyone signs them."""
