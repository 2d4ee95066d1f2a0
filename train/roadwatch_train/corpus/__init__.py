"""The packaged bundle's captures: where each is published, and how to fetch, check and cut it."""
