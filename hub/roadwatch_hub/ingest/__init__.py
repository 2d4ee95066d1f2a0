"""Takes in what units send, from the broker or from files. All of it is untrusted."""
