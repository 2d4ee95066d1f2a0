"""From feature rows to incidents."""
