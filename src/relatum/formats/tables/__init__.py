"""Linked tables: read them as text, work out their schema, and code them as a `Database`."""
