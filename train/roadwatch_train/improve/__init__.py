"""Improves a bundle with a user's captures, and keeps what it knew."""
