"""What the service remembers of its incidents, and the dismissals that quiet them."""
