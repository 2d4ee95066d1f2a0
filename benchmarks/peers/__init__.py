"""Whole-process `roadwatch replay` beside its peers, in one run. Every program only reads files."""
