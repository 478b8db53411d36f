"""Attacks by queries are generators for one row. The driver batches them, and keeps them legal and counted."""
