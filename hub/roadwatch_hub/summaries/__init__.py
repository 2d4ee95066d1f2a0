"""Incidents and campaigns in words: plain ones made from the facts, and fuller ones that a language model writes."""
