"""Measures the agent on this machine, against the budgets."""
