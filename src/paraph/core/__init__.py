"""Everything that decides whether a tool runs. It has no I/O, clock or SQL. Start at `decide.py`."""
