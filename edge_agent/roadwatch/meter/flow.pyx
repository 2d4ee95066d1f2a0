"""The names of the counters and scopes in flow.pxd, for looking them up from the feature table."""
