"""The W3C trace context of each run that was proposed with tracing on."""

from sqlalchemy import Column, Table, Text

from paraph.store.tables import metadata, required

traces = Table("traces", metadata, Column("run", Text, primary_key=True), required("parent", Text))
