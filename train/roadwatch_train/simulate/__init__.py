"""A seeded simulator of labelled, header-only captures. It writes files and opens no socket."""

from roadwatch_train.simulate.dataset import NETWORK, simulate

__all__ = ["NETWORK", "simulate"]
