"""What bears an alert out: the headers of its incident's packets, and the facts that are counted from them."""
