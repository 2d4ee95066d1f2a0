"""The ranges of a site: how they are learnt, on a unit or from samples, and how far a row passes them."""
