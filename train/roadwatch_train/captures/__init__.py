"""Training and evaluation on labelled captures."""
