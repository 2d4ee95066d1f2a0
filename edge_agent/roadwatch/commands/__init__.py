"""The commands of the plain install. Each module has `configure(parser)` and `run(args)`."""
