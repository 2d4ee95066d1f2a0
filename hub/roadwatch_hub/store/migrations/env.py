"""Alembic runs this, inside the transaction that store/schema.py has begun."""

from alembic import context

from roadwatch_hub.store.tables import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
