"""Alembic's revisions of the schema. docs/develop/hub.md says how to add one."""
