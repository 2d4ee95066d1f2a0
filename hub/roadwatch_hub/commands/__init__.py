"""What each action of `roadwatch hub` does."""
