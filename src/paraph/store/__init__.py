"""Tables, transactions and migrations.

Statements on the path of a run are built once, at import. Building them per call doubles a round trip.
"""
