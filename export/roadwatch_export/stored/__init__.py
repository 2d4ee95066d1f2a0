"""How a training run keeps its row-level models. Nothing in it is a pickle, and loading it runs no stored code."""
