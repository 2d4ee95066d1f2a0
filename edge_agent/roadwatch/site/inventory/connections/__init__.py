"""Who talks to whom on which service."""
